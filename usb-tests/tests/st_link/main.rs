//! The product and probe-rs's ST-LINK driver, over the model of the ST-LINK.
//!
//! The board runs in real time, and the host may be busy. So a test waits for what it needs to
//! see, and asserts nothing about speed, or that no read came late.

/// Makes a test of a function for each of the boards named.
macro_rules! test_on {
    ($function:ident: $($board:ident),+) => {
        mod $function {
            $(
                #[test]
                fn $board() {
                    super::$function(crate::boards::$board());
                }
            )+
        }
    };
}

mod boards;
mod captures;
mod cli;
mod driver;
mod finding;
mod model;
mod outcome;
mod unplugging;
