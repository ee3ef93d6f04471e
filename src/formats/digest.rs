//! A hash that is the same on every machine and in every release (128-bit FNV-1a).

pub fn digest(bytes: &[u8]) -> u128 {
    const OFFSET: u128 = 0x6c62272e07bb014262b821756295c58d;
    const PRIME: u128 = 0x0000000001000000000000000000013b;
    bytes.iter().fold(OFFSET, |hash, byte| (hash ^ u128::from(*byte)).wrapping_mul(PRIME))
}

pub fn hex_digest(bytes: &[u8]) -> String {
    format!("{:032x}", digest(bytes))
}

/// Returns the shard, from 1 to `count`, that owns `name`.
pub fn shard_of(name: &str, count: u32) -> u32 {
    // FNV's low bits follow the last byte too closely, so the halves are mixed first.
    let hash = digest(name.as_bytes());
    let folded = (hash >> 64) as u64 ^ hash as u64;
    let mixed = folded.wrapping_mul(0x9e3779b97f4a7c15) >> 32;
    (mixed % u64::from(count.max(1))) as u32 + 1
}

#[cfg(test)]
mod tests {
    use super::{hex_digest, shard_of};

    #[test]
    fn matches_the_published_vector() {
        assert_eq!(hex_digest(b"a"), "d228cb696f1a8caf78912b704e4a8964");
    }

    #[test]
    fn similar_titles_spread_over_the_shards() {
        for shard in 1..=4 {
            let owned = (0..400).filter(|number| shard_of(&format!("Task {number}"), 4) == shard).count();
            assert!((70..130).contains(&owned), "shard {shard} owns {owned}");
        }
    }
}
