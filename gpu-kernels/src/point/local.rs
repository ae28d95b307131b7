//! A field as seen from one point: its values nearby, and its derivatives.

use super::differences::{self, Scales, UPWIND, WIDEST};
use super::sealed::Sealed;
use super::{Direction, Matrix, Vector, X, Y, Z};
use crate::Real;

/// One field around the point at which a kernel is being evaluated.
///
/// Derivatives are central differences of order `2 * RADIUS`, up to 8, and those of a constant are
/// exactly 0. Asking for one twice costs nothing more, and neither do those that are never asked for.
///
/// ```
/// use ferrogrid_kernels::point::*;
///
/// /// −u·∇f with fifth-order upwinding.
/// #[inline(always)]
/// fn advection<T: Real>(u: Vector<T>, f: impl LocalField<T>) -> T {
///     u.abs().dot(Vector::from_fn(|i| f.upwind(i))) - u.dot(f.gradient())
/// }
/// ```
pub trait LocalField<T: Real>: Copy + Sealed {
    /// The value at this point.
    fn value(self) -> T;

    /// The value `[dx, dy, dz]` points away.
    ///
    /// # Panics
    ///
    /// If a component is larger in magnitude than `RADIUS`. On a GPU, a panic is a fault.
    fn at(self, offset: [i32; 3]) -> T;

    /// The value `by` points further along one axis.
    ///
    /// # Panics
    ///
    /// As [`at`](Self::at) does.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    fn shift(self, along: Direction, by: i32) -> T {
        self.at(offset(along, by, along, 0))
    }

    /// The first derivative.
    fn d1(self, along: Direction) -> T;

    /// The second derivative.
    fn d2(self, along: Direction) -> T;

    /// The derivative along `a` and `b`, from the two diagonals of their plane, or from the whole
    /// square on a stretched grid. It is [`d2`](Self::d2) if they are equal.
    fn d_mixed(self, a: Direction, b: Direction) -> T;

    /// The sixth difference over `60 h`. Adding `|u|` times this to `-u * d1` of order 6 gives the
    /// fifth-order upwind scheme. It does not compile with a `RADIUS` under 3.
    fn upwind(self, along: Direction) -> T;

    /// The same field with derivatives of order 2, 4, 6 or 8. It does not compile with an order
    /// above `2 * RADIUS`.
    fn with_order<const ORDER: usize>(self) -> impl LocalField<T>;

    /// ∇f.
    #[inline(always)]
    fn gradient(self) -> Vector<T> {
        Vector([self.d1(X), self.d1(Y), self.d1(Z)])
    }

    /// ∇²f.
    fn laplacian(self) -> T;
}

/// Three fields as the components of a vector field.
///
/// ```
/// use ferrogrid_kernels::point::*;
///
/// /// (∇ × B) × B, where B = ∇ × A.
/// #[inline(always)]
/// fn lorentz_force(p: &impl Point<f64, 3>) -> Vector<f64> {
///     let a = p.fields();
///     (a.grad_div() - a.laplacian()).cross(a.curl())
/// }
/// ```
pub trait LocalVector<T: Real>: Copy + Sealed {
    /// The vector at this point.
    fn value(self) -> Vector<T>;
    /// The matrix of `∂v[i]/∂x[j]`, so that `v.gradient() * u` is (u·∇)v.
    fn gradient(self) -> Matrix<T>;
    /// ∇·v.
    fn divergence(self) -> T;
    /// ∇ × v.
    fn curl(self) -> Vector<T>;
    /// ∇²v.
    fn laplacian(self) -> Vector<T>;
    /// ∇(∇·v), from second and mixed derivatives.
    fn grad_div(self) -> Vector<T>;
}

impl<F: Sealed> Sealed for [F; 3] {}

impl<T: Real, F: LocalField<T>> LocalVector<T> for [F; 3] {
    #[inline(always)]
    fn value(self) -> Vector<T> {
        let [x, y, z] = self;
        Vector([x.value(), y.value(), z.value()])
    }

    #[inline(always)]
    fn gradient(self) -> Matrix<T> {
        let [x, y, z] = self;
        Matrix([x.gradient(), y.gradient(), z.gradient()])
    }

    #[inline(always)]
    fn divergence(self) -> T {
        let [x, y, z] = self;
        x.d1(X) + y.d1(Y) + z.d1(Z)
    }

    #[inline(always)]
    fn curl(self) -> Vector<T> {
        let [x, y, z] = self;
        Vector([z.d1(Y) - y.d1(Z), x.d1(Z) - z.d1(X), y.d1(X) - x.d1(Y)])
    }

    #[inline(always)]
    fn laplacian(self) -> Vector<T> {
        let [x, y, z] = self;
        Vector([x.laplacian(), y.laplacian(), z.laplacian()])
    }

    #[inline(always)]
    fn grad_div(self) -> Vector<T> {
        let [x, y, z] = self;
        Vector::from_fn(
            #[inline(always)]
            |i| x.d_mixed(i, X) + y.d_mixed(i, Y) + z.d_mixed(i, Z),
        )
    }
}

/// Where a kernel keeps the values of one field around a point.
pub(super) trait FieldReader<T: Real>: Copy {
    /// How far it can be read.
    const RADIUS: usize;

    /// The value at an offset.
    ///
    /// # Safety
    ///
    /// No component of `offset` may be larger in magnitude than `RADIUS`.
    unsafe fn load(self, offset: [i32; 3]) -> T;

    /// The [`diagonals`] on the low side of `b`, which a kernel that marches along `b` has passed.
    ///
    /// # Safety
    ///
    /// `width` may be at most `RADIUS`.
    #[inline(always)]
    unsafe fn diagonals_behind(self, width: usize, a: Direction, b: Direction) -> T {
        // SAFETY: the caller's promise.
        unsafe { diagonals(self, width, a, b, -1) }
    }
}

/// The offset of `m` points along `a` and `n` along `b`.
#[inline]
pub(super) fn offset(a: Direction, m: i32, b: Direction, n: i32) -> [i32; 3] {
    let along = |axis| m * i32::from(a == axis) + n * i32::from(b == axis);
    [along(X), along(Y), along(Z)]
}

/// Whether no component of `offset` is larger in magnitude than `radius`.
#[inline]
fn within([x, y, z]: [i32; 3], radius: usize) -> bool {
    x.unsigned_abs().max(y.unsigned_abs()).max(z.unsigned_abs()) as usize <= radius
}

/// It takes plain numbers, so that no offset needs a place in memory.
#[cfg(not(target_arch = "nvptx64"))]
#[cold]
#[track_caller]
fn beyond_radius(x: i32, y: i32, z: i32, radius: usize) -> ! {
    panic!("a point kernel read at the offset [{x}, {y}, {z}], beyond its RADIUS of {radius}")
}

/// A GPU prints no message.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
fn beyond_radius(_: i32, _: i32, _: i32, _: usize) -> ! {
    panic!("a point kernel read beyond its RADIUS")
}

/// Half of a mixed derivative: the weighted differences along `a` on the given `side` of `b`.
///
/// # Safety
///
/// `width` may be at most the source's radius, `side` is 1 or -1, and `a` is not `b`.
#[inline(always)]
pub(super) unsafe fn diagonals<T: Real>(
    source: impl FieldReader<T>,
    width: usize,
    a: Direction,
    b: Direction,
    side: i32,
) -> T {
    differences::second(width).sum(
        #[inline(always)]
        // SAFETY: `m` is at most `width`.
        |m| unsafe {
            source.load(offset(a, m, b, side * m)) - source.load(offset(a, -m, b, side * m))
        },
    )
}

/// The [`LocalField`] over a source. An `ORDER` of 0 stands for the highest that the radius allows.
#[derive(Clone, Copy)]
pub(super) struct Probe<'a, T, S, const ORDER: usize> {
    pub(super) source: S,
    pub(super) scales: &'a Scales<T>,
}

impl<'a, T: Real, S: FieldReader<T>, const ORDER: usize> Probe<'a, T, S, ORDER> {
    /// The half-width of the formulas, which is at most the radius.
    pub(super) const WIDTH: usize = {
        assert!(S::RADIUS > 0, "derivatives need a RADIUS of at least 1");
        assert!(ORDER / 2 <= S::RADIUS, "the order is above 2 * RADIUS");
        match (ORDER, S::RADIUS) {
            (0, ..WIDEST) => S::RADIUS,
            (0, _) => WIDEST,
            _ => ORDER / 2,
        }
    };

    /// The value `m` points away, where `m` is within the radius like every distance of a formula.
    #[inline(always)]
    pub(super) fn along(self, direction: Direction, m: i32) -> T {
        // SAFETY: the callers check their formulas against the radius at compile time.
        unsafe { self.source.load(offset(direction, m, direction, 0)) }
    }

    #[inline(always)]
    pub(super) fn of_order<const NEW: usize>(self) -> Probe<'a, T, S, NEW> {
        const { assert!(matches!(NEW, 2 | 4 | 6 | 8), "the order is 2, 4, 6 or 8") };
        Probe {
            source: self.source,
            scales: self.scales,
        }
    }

    /// The second derivative, before it is multiplied by its factor in [`Scales`].
    #[inline(always)]
    fn unscaled_d2(self, direction: Direction) -> T {
        differences::second(Self::WIDTH).even_sum(
            #[inline(always)]
            |m| self.along(direction, m),
        )
    }
}

impl<T, S, const ORDER: usize> Sealed for Probe<'_, T, S, ORDER> {}

impl<T: Real, S: FieldReader<T>, const ORDER: usize> LocalField<T> for Probe<'_, T, S, ORDER> {
    #[inline(always)]
    fn value(self) -> T {
        self.along(X, 0)
    }

    #[inline(always)]
    #[cfg_attr(not(target_arch = "nvptx64"), track_caller)]
    fn at(self, offset: [i32; 3]) -> T {
        if !within(offset, S::RADIUS) {
            beyond_radius(offset[0], offset[1], offset[2], S::RADIUS);
        }
        // SAFETY: just checked.
        unsafe { self.source.load(offset) }
    }

    #[inline(always)]
    fn d1(self, along: Direction) -> T {
        let sum = differences::first(Self::WIDTH).sum(
            #[inline(always)]
            |m| self.along(along, m) - self.along(along, -m),
        );
        sum * self.scales.first[Self::WIDTH - 1][along as usize]
    }

    #[inline(always)]
    fn d2(self, along: Direction) -> T {
        self.unscaled_d2(along) * self.scales.second[Self::WIDTH - 1][along as usize]
    }

    /// Fusing the factors with the additions saves two operations.
    #[inline(always)]
    fn laplacian(self) -> T {
        let [_, y_scale, z_scale] = self.scales.second[Self::WIDTH - 1];
        let x = self.d2(X);
        let x_and_y = self.unscaled_d2(Y).mul_add(y_scale, x);
        self.unscaled_d2(Z).mul_add(z_scale, x_and_y)
    }

    #[inline(always)]
    fn d_mixed(self, a: Direction, b: Direction) -> T {
        let (a, b, pair) = match (a, b) {
            (X, Y) | (Y, X) => (X, Y, 0),
            (X, Z) | (Z, X) => (X, Z, 1),
            (Y, Z) | (Z, Y) => (Y, Z, 2),
            _ => return self.d2(a),
        };
        // SAFETY: the width is at most the radius, and the directions differ.
        let sum = unsafe {
            diagonals(self.source, Self::WIDTH, a, b, 1)
                - self.source.diagonals_behind(Self::WIDTH, a, b)
        };
        sum * self.scales.mixed[Self::WIDTH - 1][pair]
    }

    #[inline(always)]
    fn upwind(self, along: Direction) -> T {
        const { assert!(S::RADIUS >= 3, "upwinding needs a RADIUS of at least 3") };
        let sum = UPWIND.even_sum(
            #[inline(always)]
            |m| self.along(along, m),
        );
        sum * self.scales.upwind[along as usize]
    }

    #[inline(always)]
    fn with_order<const NEW: usize>(self) -> impl LocalField<T> {
        self.of_order::<NEW>()
    }
}
