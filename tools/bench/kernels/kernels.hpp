// Ordinary GPU-style kernels, written plainly. peers/kernel_source.hpp has the same ones in C, line for line; both fuse
// a multiply and an add where they say `fma`, and nowhere else.
#pragma once

#include "kiln/compiler/dsl.hpp"

namespace kiln::bench::kernels {

inline constexpr int bins = 256;
inline constexpr int most_iterations = 256;
inline constexpr float softening = 0.01F;

void saxpy(Val<f32> a, In<f32> x, Out<f32> y);
/// One sum for each group.
void reduction(In<f32> x, Out<f32> sums);
/// Of square matrices whose side is a multiple of the group's.
void matmul(In<f32> a, In<f32> b, Out<f32> c);
/// A group for each row.
void softmax(In<f32> x, Out<f32> y);
void stencil(In<f32> x, Out<f32> y);
/// A body is a row of x, y, z and mass.
void nbody(In<f32> bodies, Out<f32> pulls);
void mandelbrot(Val<f32> step, Out<i32> counts);
void histogram(In<u8> data, Out<u32> counts);

}  // namespace kiln::bench::kernels
