//! Tests the guard on text put together from pieces of shell syntax.

use proptest::proptest;

use super::invariants;
use crate::formats::properties::{seeded, text};
use crate::formats::scaling::assert_linear;

/// The pieces, with `¦` between them.
const SHELL: &str = " ¦ ¦\n¦;¦ && ¦ | ¦'¦\"¦`¦\\¦$(¦(¦)¦{ ¦}¦${¦$a¦a=¦a¦é¦~¦/¦..¦#¦ > ¦ <<E\n¦\nE\n¦ <<< ¦-¦--¦ -rf¦ -c ¦\
    rm ¦cd ¦sh ¦eval ¦echo ¦sudo ¦env ¦xargs ¦ -I¦git push ¦find -exec ¦tar ¦sed -i ¦chmod ¦mv ¦psql ¦drop ¦if ¦case ¦for ";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_guard_tells_commands_from_text(text in text(SHELL)) {
        invariants::guard(&text);
    }
}

#[test]
#[ignore = "a benchmark"]
fn the_guard_takes_linear_time() {
    let inspect = |text: &str| {
        let input = serde_json::json!({"command": text});
        std::hint::black_box(super::inspection::inspect("Bash", &input, Default::default()));
    };
    assert_linear(inspect, "echo ", SHELL);
}
