//! The operations of the graph and of programs.

/// An operation on machine types. Unless said otherwise, operands and result have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
    Abs,
    Signum,
    Minimum,
    Maximum,
    MulAdd,
    // Comparisons give a truth value, and logic takes them.
    Equal,
    NotEqual,
    Less,
    LessEqual,
    /// Whether the first `i64` is from 0 to below the second, which is not negative.
    Within,
    And,
    Or,
    Xor,
    /// The second operand where the first is true, else the third.
    Select,
    /// What lies at the address that is the second operand where the first is true, else the third.
    Fetch,
    /// At the root of a store: the second operand, which is stored only where the first is true.
    StoreIf,
    /// At the root of a store: the second operand, which is stored as many bytes further on as the first says.
    StoreAt,
    /// Its operand, which has no derivative. No program holds it.
    Detach,
    /// Rust's `as`, to the type of the result.
    Cast,
    /// An `i64` that sorts as its `f64` operand does, with NaN above all.
    SortKey,
    /// A random float from an `i64` seed and an `i64` counter.
    Uniform,
    Normal,
    Unary(UnaryFn),
    Binary(BinaryFn),
}

impl Op {
    pub(crate) fn arity(self) -> usize {
        match self {
            Self::Neg | Self::Abs | Self::Signum | Self::Cast | Self::SortKey | Self::Unary(_) => 1,
            Self::Detach => 1,
            Self::MulAdd | Self::Select | Self::Fetch => 3,
            _ => 2,
        }
    }

    /// What it takes, in simple operations.
    pub(crate) fn work(self) -> usize {
        match self {
            Self::StoreIf | Self::StoreAt => 0,
            Self::Div => 15,
            Self::Rem | Self::Unary(_) | Self::Binary(_) | Self::Uniform | Self::Normal => 100,
            _ => 1,
        }
    }

    /// Its name in traces and in the names of device functions.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Sub => "sub",
            Self::Mul => "mul",
            Self::Div => "div",
            Self::Rem => "rem",
            Self::Neg => "neg",
            Self::Abs => "magnitude",
            Self::Signum => "sign",
            Self::Minimum => "min",
            Self::Maximum => "max",
            Self::MulAdd => "fma",
            Self::Equal => "eq",
            Self::NotEqual => "ne",
            Self::Less => "lt",
            Self::LessEqual => "le",
            Self::Within => "within",
            Self::And => "and",
            Self::Or => "or",
            Self::Xor => "xor",
            Self::Select => "select",
            Self::Fetch => "fetch",
            Self::StoreIf => "store_if",
            Self::StoreAt => "store_at",
            Self::Detach => "detach",
            Self::Cast => "cast",
            Self::SortKey => "sort_key",
            Self::Uniform => "uniform",
            Self::Normal => "normal",
            Self::Unary(function) => function.name(),
            Self::Binary(function) => function.name(),
        }
    }
}

macro_rules! function_enum {
    ($enum:ident: $($name:ident)*) => {
        /// A row of the table of real functions.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(non_camel_case_types, dead_code, reason = "generated from the table")]
        pub(crate) enum $enum {
            $($name,)*
        }

        impl $enum {
            fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }
        }
    };
}

macro_rules! function_enums {
    (
        unary { $($(#[$unary_doc:meta])* $unary:ident),* $(,)? }
        binary { $($(#[$binary_doc:meta])* $binary:ident),* $(,)? }
    ) => {
        function_enum!(UnaryFn: $($unary)*);
        function_enum!(BinaryFn: $($binary)*);
    };
}
ferrogrid_kernels::real_functions!(function_enums);
