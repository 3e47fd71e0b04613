/* Built twice, into libraries that differ only in the name of one function. */
void run(void);

__attribute__((noinline)) static void NAME(void)
{
    __asm__ volatile("");
}

void run(void)
{
    NAME();
    __asm__ volatile("");
}
