//! Roman numerals.

const SYMBOLS: &[(u32, &str)] = &[(1000, "M"), (500, "D"), (100, "C"), (50, "L"), (10, "X"), (5, "V"), (1, "I")];

/// `None` outside 1 to 3999.
pub fn format(mut number: u32) -> Option<String> {
    if !(1..=3999).contains(&number) {
        return None;
    }
    let mut numeral = String::new();
    for (value, symbol) in SYMBOLS {
        numeral += &symbol.repeat((number / value) as usize);
        number %= value;
    }
    Some(numeral)
}
