//! The tools that both SDKs serve: 50 that add, and one that echoes.

use mcpfn::prelude::*;

macro_rules! adders {
    ($($name:ident)*) => {$(
        /// Add two numbers.
        #[tool]
        async fn $name(a: i64, b: i64) -> String {
            (a + b).to_string()
        }
    )*};
}

adders! {
    add_0 add_1 add_2 add_3 add_4 add_5 add_6 add_7 add_8 add_9 add_10 add_11 add_12 add_13
    add_14 add_15 add_16 add_17 add_18 add_19 add_20 add_21 add_22 add_23 add_24 add_25 add_26
    add_27 add_28 add_29 add_30 add_31 add_32 add_33 add_34 add_35 add_36 add_37 add_38 add_39
    add_40 add_41 add_42 add_43 add_44 add_45 add_46 add_47 add_48 add_49
}

/// Return the text unchanged.
#[tool]
async fn echo(text: String) -> String {
    text
}
