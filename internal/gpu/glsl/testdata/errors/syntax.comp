#version 450
int early = 1.5; // ERROR cannot use float as int
int a = ; // ERROR expected an expression, found ";"
struct S { int x }; // ERROR expected ";", found "}"
int class; // ERROR class is a reserved word
subroutine void s(); // ERROR not allowed in GLSL for Vulkan
spirv_instruction(id = 1) void f(); // ERROR GL_EXT_spirv_intrinsics\) is not supported
void main() {
    int x = (1 + 2; // ERROR expected "\)"
    for (int i = 0; i < ; i++) { x++; } // ERROR expected an expression
    if (x > 1) x = 2 3; else x = 4; // ERROR expected ";", found "3"
    [[unroll]] x = 1; // ERROR expected a loop, if or switch
    x = notReportedAfterASyntaxError;
}
} // ERROR closes nothing
