//! The numbers that progress is reported in.

/// Any of Rust's integers and floats, as an amount of work.
#[diagnostic::on_unimplemented(message = "progress is a number, not `{Self}`")]
pub trait Amount {
    fn to_float(self) -> f64;
}

/// Any number, or an `Option` of the same type as the amount that is done.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the total of progress in `{Done}`",
    note = "pass any number, `None`, or an `Option<{Done}>`"
)]
pub trait Total<Done> {
    fn to_float(self) -> Option<f64>;
}

impl<Done: Amount> Total<Done> for Option<Done> {
    fn to_float(self) -> Option<f64> {
        self.map(Amount::to_float)
    }
}

macro_rules! amounts {
    ($($number:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Amount for $number {
            fn to_float(self) -> f64 {
                self as f64
            }
        }

        #[diagnostic::do_not_recommend]
        impl<Done> Total<Done> for $number {
            fn to_float(self) -> Option<f64> {
                Some(self as f64)
            }
        }
    )*};
}

amounts!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);
