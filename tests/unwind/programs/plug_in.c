/* Built with different values of FRAME, it has the same addresses but other unwind rules. */
void call_back(void (*function)(void));

void call_back(void (*function)(void))
{
    char bytes[FRAME];

    function();
    __asm__ volatile("" : : "r"(bytes));
}
