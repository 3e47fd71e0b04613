"""Layouts in C: each is laid out as the compilers do, or refused with its cause."""
import os
import random
import shutil
import unittest

import random_structs
from evlog_test import BUILD, SANITIZED, ToolTest

SPELLINGS = {
    # The layouts of version 1.0.0 keep their meaning and their spelling.
    "u64 bytes, u32 fd, u32 flags": "u64 bytes,u32 fd,u32 flags",
    "  uint32_t fd;\r\n  DOUBLE Load; ": "u32 fd,f64 Load",
    "u64 a, u8 b,": "u64 a,u8 b",
    "Packed u8 a, u64 b": "packed u8 a,u64 b",
    "unsigned long n, const char *s, bool ok": "u64 n,ptr s,bool ok",
    "char tag[3], u16 n, u8 rest [ ]": "char tag[3],u16 n,u8 rest[]",
    "char c, struct conn *conn, FILE *f, ptr ptr": "char c[1],ptr conn,ptr f,ptr ptr",
    "u32 long, u8 bool, int class, u8 static, u8 packed, unsigned byte, i8 public":
        "u32 long,u8 bool,i32 class,u8 static,u8 packed,u32 byte,i8 public",
    # C, as people paste it.
    "\ufeffuint32_t\u00a0fd; /* one; */ // two,\n __u64 n;": "u32 fd,u64 n",
    "#define N 2\r\nu8 a; // one\r#define M 3\ru8 b[N * M];": "u8 a,u8 b[6]",
    "int x, y, *p, u8 z": "i32 x,i32 y,ptr p,u8 z",
    "int8_t v[4]; float m[2][3]; char names[2][0x10]": "i8 v[4],f32 m[2][3],char names[2][16]",
    "char n[010]; u16 rest[0]": "char n[8],u16 rest[]",
    "struct foo { uint32_t a; };": "u32 a",
    "typedef struct { uint32_t a; } foo_t, *foo_p;": "u32 a",
    "typedef struct later later_t; struct later { int a; later_t *next; }; later_t":
        "i32 a,ptr next",
    "{ u8 a; u32 b; } __attribute__((packed));": "packed u8 a,u32 b",
    "uint8_t a; uint32_t b; __attribute__((packed))": "packed u8 a,u32 b",
    "struct __attribute__((__packed__)) { u8 a; u32 b; }": "packed u8 a,u32 b",
    "struct s { u8 a; u32 b; } __packed;": "packed u8 a,u32 b",
    "u8 a; alignas(16) u8 b": "u8 a,u8 b@16;32",
    "struct { int x; } pos; struct timespec ts": "i32 pos.x,i64 ts.tv_sec,i64 ts.tv_nsec",
    "struct p { short x; }; struct q { struct p at[2]; };": "i16 at[0].x,i16 at[1].x",
    "int kind; union { int i; float f; };": "i32 kind,i32 i,f32 f@4",
    "unsigned a:3, :2, b:4; int c:9": "u32 a:3@0.0,u32 b:4@0.5,i32 c:9@1.1",
    "enum op { GET, SET = 4, NEXT }; enum op a, b;": "u32 a{0=GET|4=SET|5=NEXT},u32 b{#0}",
    "enum { LOW = -1, N = 2 } e[N]": "i32 e[2]{-1=LOW|2=N}",
    "#include <x.h>\n#define N (2 + \\\n 1) // three\n#define T short\nT v[N * 2];": "i16 v[6]",
    "void (*callback)(int, void *); long double *p; _Atomic(int) a; _Atomic long b":
        "ptr callback,ptr p,i32 a,i64 b",
    "typedef int bool; bool b": "i32 b",
    "static inline int twice(int n) { return 2 * n; } struct after { int a; };": "i32 a",
    # C++.
    "struct s { int a; int get() const { return a; } char b; };": "i32 a,char b[1]",
    "std::uint32_t a = 0, b{1}; std::vector<std::pair<int, int>> *v; ::size_t n":
        "u32 a,u32 b,ptr v,u64 n",
    "enum class Op : uint8_t { Get }; using Id = long;"
    "class R { public: static constexpr int n = 2; Op op; std::array<std::atomic<Id>, n> ids; };":
        "u8 op{0=Get},i64 ids[2]",
}

REFUSALS = {
    "": "no field",
    "enum e { A };": "no field",
    "u32": "needs a type and a name",
    "unsigned int": "needs a type and a name",
    "u32 a, u64": "needs a type and a name",
    "long double": "needs a type and a name",
    "long double d": "'long double' is not supported",
    "unsigned __int128 n": "'__int128' is not supported",
    "u33 x": "at 'u33 x': the type 'u33' is not known",
    "int a; enum color c;": "at 'enum color c': the type 'color' is not known",
    "struct missing": "the type 'missing' is not known",
    "BOOL b": "the type 'BOOL' is not known",
    "char s[LENGTH]": "the constant 'LENGTH' is not known",
    "u32 a u32 b": "'u32' stands where a ';' should",
    "fd: u32": "not of the form 'type name'",
    "short char c": "make no type",
    "u32 a, u8 a": "'a' repeats",
    "char s[], u8 n": "'n' follows a field with []",
    "char s[70000]": "largest payload",
    "u64 a[8000], b[8000]": "largest payload",
    "char s[-1]": "from 0 to",
    "char s[1 / 0]": "divides by zero",
    "char s[1.5]": "'1.5' is not an integer",
    "struct { int a; } v[300]": "limit of 256 fields",
    "struct { int a; } v[]": "needs a length",
    "int a:33": "from 0 to 32",
    "float f:3": "only an integer",
    "int v __attribute__((vector_size(16)))": "attribute 'vector_size'",
    "struct s { char a; int b; } PACKED;": "'PACKED' seems to be a macro",
    "packed struct s { char a; int b; }": "after its closing brace",
    "int a;\n#ifdef X\nint b;\n#endif": "#ifdef",
    "int a; /* open": "comment is not closed",
    "struct s { int a;": "'}' is missing",
    "std::string s": "'string' is a class of the C++ library",
    "std::vector<int> v": "'vector' is a template",
    "struct d : b { int a; }": "base class",
    "struct s { virtual void f(); }": "'virtual'",
    "int a; int f();": "'f' is a function",
    "int &r": "reference",
    "struct {" * 99 + "int a;" + "};" * 99: "nested over 16",
    "char s[" + "(" * 999: "nested over 16",
    "char s[" + "sizeof(struct { int a:" * 99: "nested over 16",
    "char s[" + "sizeof(enum { A = " * 99: "nested over 16",
    "int _Alignas(" * 99: "nested over 16",
    "int " + "(*" * 99: "nested over 16",
    "std::array<" * 99: "nested over 16",
    "enum e : " * 99: "nested over 16",
    "enum { " + "".join(f"LABEL_{i}," for i in range(2000)) + "} e": "over 16383 bytes",
}


class Layouts(ToolTest):
    def lay_out(self, texts):
        options = [] if SANITIZED else ["--small-stack"]
        result = self.run_program(BUILD / "tests/fields/lay-out", *options,
                                  input="".join(text + "\0" for text in texts).encode())
        return zip(texts, result.stdout.splitlines(), strict=True)

    def test_spellings(self):
        self.assertEqual({text: line.split("\t")[0] for text, line in self.lay_out([*SPELLINGS])},
                         SPELLINGS)

    def test_a_refusal_names_the_construct(self):
        for text, line in self.lay_out([*REFUSALS]):
            with self.subTest(text[:60]):
                self.assertRegex(line, "^refused ")
                self.assertIn(REFUSALS[text], line)

    def agrees_with(self, compiler):
        if not shutil.which(compiler):
            self.skipTest(f"needs {compiler}")
        seeded = random.Random(int(os.environ.get("SEED", 1)))
        cases = [random_structs.Case(seeded, number) for number in range(400)]
        (self.folder / "structs.c").write_text(random_structs.program(cases))
        self.run_program(compiler, "-w", "structs.c", "-o", "structs")
        expected = self.run_program(self.folder / "structs").stdout.splitlines()
        for (text, line), right in zip(self.lay_out([case.text for case in cases]), expected,
                                       strict=True):
            self.assertEqual(line.split("\t", 1)[-1], right, text)

    def test_random_structs_lie_as_gcc_has_them(self):
        self.agrees_with("gcc")

    def test_random_structs_lie_as_clang_has_them(self):
        self.agrees_with("clang")


if __name__ == "__main__":
    unittest.main()
