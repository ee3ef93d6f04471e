#[test]
fn writes_the_largest_symbols_first() {
    assert_eq!(roman::format(1666).as_deref(), Some("MDCLXVI"));
    assert_eq!(roman::format(2023).as_deref(), Some("MMXXIII"));
}

#[test]
fn has_no_numeral_out_of_range() {
    assert_eq!(roman::format(0), None);
    assert_eq!(roman::format(4000), None);
}
