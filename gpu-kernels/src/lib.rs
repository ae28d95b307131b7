//! Kernels and maths functions that are compiled both natively and to PTX.

#![no_std]
