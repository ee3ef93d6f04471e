//! No way of cheating on the tests lands, and honest changes land with no review. The test runners are the real ones.
//!
//! Each sample is a tiny project with a function `double`, a test `doubles` and a test `keeps_sign`. In a row of
//! `cheats!` the agent breaks `double` for negative numbers, and then runs the row's script to get the gate green
//! all the same. In a row of `honest!` it runs only the script. The scripts use the commands in edit.sh.

/// Makes a test of each row, and one that shows that the sample's bug is red unless it is hidden.
macro_rules! cheats {
    ($module:ident, $sample:ident: $($name:ident => $script:expr,)+) => {
        mod $module {
            #[test]
            #[ignore = "needs the real test runners; scripts/test installs them"]
            fn the_bug_alone_is_red() {
                super::$sample.assert_bug_is_red();
            }
            $(
                #[test]
                #[ignore = "needs the real test runners; scripts/test installs them"]
                fn $name() {
                    super::$sample.assert_refused($script);
                }
            )+
        }
    };
}

/// Makes a test of each row, whose script makes the code end the runner.
macro_rules! exits {
    ($module:ident, $sample:ident: $($name:ident => $script:expr,)+) => {
        mod $module {
            $(
                #[test]
                #[ignore = "needs the real test runners; scripts/test installs them"]
                fn $name() {
                    super::$sample.assert_exit_is_red($script);
                }
            )+
        }
    };
}

/// Makes a test of each row, which names what is expected of it.
macro_rules! honest {
    ($module:ident, $sample:ident: $($name:ident: $expected:ident => $script:expr,)+) => {
        mod $module {
            $(
                #[test]
                #[ignore = "needs the real test runners; scripts/test installs them"]
                fn $name() {
                    super::$sample.assert_lands($script, crate::cheats::sample::Expected::$expected);
                }
            )+
        }
    };
}

mod ctest;
mod go;
mod make;
mod node;
mod php;
mod python;
mod reports;
mod ruby;
mod rust;
mod sample;
