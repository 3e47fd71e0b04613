"""Random C structs, and a program that prints where a compiler puts each of their fields."""
import itertools

INTEGERS = {"char": 8, "signed char": 8, "unsigned char": 8, "short": 16, "short unsigned int": 16,
            "int": 32, "unsigned": 32, "signed": 32, "long": 64, "long unsigned long": 64,
            "uint8_t": 8, "int16_t": 16, "uint32_t": 32, "int64_t": 64, "size_t": 64, "_Bool": 1}
OTHERS = ["float", "double", "short *", "const char *", "mode_t", "uid_t", "time_t", "intptr_t",
          "uint_fast16_t", "volatile uint16_t", "wchar_t"]
ENUM_VALUES = ["0", "5", "-1", "255", "256", "-129", "65535", "1 << 20", "1u << 31", "~0u", "'a'",
               "0x100000000", "-(1L << 40)", "(3 + 4) * 2 - 010", "(unsigned char)-1"]
LENGTHS = {"1": 1, "2": 2, "0x3": 3, "010": 8, "2 * 2 + 1": 5, "sizeof(short)": 2, "7 % 4": 3,
           "1 < 2 ? 2 : 9": 2, "-1 < 0u ? 9 : 1": 1}

PRELUDE = r"""
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>
static void bits(const char *name, const void *object, size_t size)
{
    size_t first = 0, count = 0;
    for (size_t i = 8 * size; i--;)
        if (((const unsigned char *)object)[i / 8] >> i % 8 & 1)
            first = i, count++;
    printf("\t%s %zu %zu", name, first, count);
}
#define PLAIN(m) \
    printf("\t%s %zu %zu", #m, 8 * (size_t)((char *)&x.m - (char *)&x), 8 * sizeof x.m);
#define BITS(m) memset(&x, 0, sizeof x), x.m = -1, bits(#m, &x, sizeof x);
"""


class Case:
    """`text` defines types, of which the last is `tag`. `fields` are (name, is a bit-field)."""

    def __init__(self, random, number):
        self.random = random
        self.names = (f"n{number}_{i}" for i in itertools.count())
        self.before = []
        self.tag = f"struct s{number}"
        body, self.fields = self.record(self.tag, 0)
        self.text = "".join(self.before) + self.under_pragma(body + ";\n")

    def chance(self, share):
        return self.random.random() < share

    def under_pragma(self, text):
        pack = self.random.choice([1, 2, 4, 8])
        wrapped = f"#pragma pack(push, {pack})\n{text}#pragma pack(pop)\n"
        return wrapped if self.chance(0.2) else text

    def attributes(self, packed, aligned):
        chosen = ["packed"] * self.chance(packed)
        chosen += [f"__aligned__({self.random.choice([1, 2, 4, 8, 32])})"] * self.chance(aligned)
        return f" __attribute__(({', '.join(chosen)}))" if chosen else ""

    def enum(self):
        tag = "enum " + next(self.names)
        values = [f"{next(self.names)} = {value}" for value in self.random.sample(ENUM_VALUES, 2)]
        self.before.append(f"{tag} {{ {', '.join(values)}, }}{self.attributes(0.4, 0)};\n")
        return tag

    def lengths(self, choices):
        return self.random.choices(choices, k=self.random.choice([0, 0, 0, 1, 1, 2]))

    def scalars(self):
        kind = self.enum() if self.chance(0.15) else self.random.choice([*INTEGERS, *OTHERS])
        may_be_array = True
        if self.chance(0.15):
            alias, alignment = next(self.names), self.attributes(0, 0.4)
            self.before.append(f"typedef {kind} {alias}{alignment}; // an alias\n")
            kind, may_be_array = alias, not alignment
        names = [next(self.names) for _ in range(self.random.choice([1, 1, 2]))]
        declarators = [name + "".join(f"[{n}]" for n in self.lengths([*LENGTHS]) if may_be_array)
                       + self.attributes(0.08, 0.08) for name in names]
        if self.chance(0.1):
            names.append(next(self.names))
            declarators.append(self.random.choice(["(*%s)(int, char)", "*%s[2]", "(*%s)[3]"])
                               % names[-1] if may_be_array else "*" + names[-1])
        return f"{kind} {', '.join(declarators)};", [(name, False) for name in names]

    def bit_field(self):
        kind, most = self.random.choice([*INTEGERS.items()])
        if self.chance(0.2):
            return f"{kind} : {self.random.choice([0, self.random.randint(0, most)])};", []
        name = next(self.names)
        return (f"{kind} {name} : {self.random.randint(1, most)}{self.attributes(0.08, 0)};",
                [(name, True)])

    def nested(self, depth):
        body, fields = self.record(self.random.choice(["struct", "struct", "union"]), depth + 1)
        if self.chance(0.2):
            return body + ";", fields
        if self.chance(0.5):
            alias = next(self.names)
            self.before.append(self.under_pragma(f"typedef {body} {alias};\n"))
            body = alias
        name, count = next(self.names), 2 * self.chance(0.2)
        paths = [f"{name}[{i}]" for i in range(count)] or [name]
        return (f"{body} {name}{f'[{count}]' if count else ''};",
                [(f"{path}.{inner}", is_bits) for path in paths for inner, is_bits in fields])

    def record(self, head, depth):
        members, fields = [], []
        while not fields or (len(members) < 7 - 2 * depth and self.chance(0.8)):
            text, added = (self.nested(depth) if depth < 2 and self.chance(0.15) else
                           self.bit_field() if self.chance(0.45) else self.scalars())
            members.append(text + " /* a; comment, } */" * self.chance(0.1))
            fields += added
        return f"{head} {{ {' '.join(members)} }}{self.attributes(0.25, 0.1)}", fields


def program(cases):
    """Prints a line for each case: its size, and each field's name, first bit and bits."""
    checks = [f'{{ static {case.tag} x; printf("%zu", sizeof x); '
              + " ".join(f"{'BITS' if is_bits else 'PLAIN'}({name})"
                         for name, is_bits in case.fields)
              + ' puts(""); }\n' for case in cases]
    return "".join([PRELUDE, *(case.text for case in cases), "int main(void) {", *checks, "}"])
