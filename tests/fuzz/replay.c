/*
 * Drives a target without libFuzzer.
 *
 *     replay-NAME                  tries its seeds, and seeded mutations of them
 *     replay-NAME --seeds FOLDER   writes its seeds into the folder
 */
#include "target.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define MUTATIONS 150

static const char *seed_folder;

static void write_seed(struct span seed)
{
    static unsigned count;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/seed-%u", seed_folder, count++);

    FILE *file = fopen(path, "wb");
    require(file && fwrite(seed.data, seed.size, 1, file) && !fclose(file),
            "a seed can be written");
}

static void try_seed(struct span seed)
{
    unsigned short state[3] = {1, 2, 3};
    uint8_t *bytes = malloc(seed.size);

    for (int round = 0; round <= MUTATIONS; round++) {
        memcpy(bytes, seed.data, seed.size);
        for (int left = round ? 1 + round % 3 : 0; left; left--) {
            size_t at = (size_t)nrand48(state) % seed.size;

            bytes[at] ^= (uint8_t)(1 << nrand48(state) % 8);
        }
        LLVMFuzzerTestOneInput(bytes, seed.size);
    }
    free(bytes);
}

int main(int count, char **arguments)
{
    if (count == 3 && strcmp(arguments[1], "--seeds") == 0) {
        seed_folder = arguments[2];
        fuzz_seeds(write_seed);
        return 0;
    }
    require(count == 1, "the only option is --seeds FOLDER");
    fuzz_seeds(try_seed);
    printf("%lu inputs were accepted\n", fuzz_accepted);
    require(fuzz_accepted, "the target gets past the product's first checks");
    return 0;
}
