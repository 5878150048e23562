//! All the time is in `digest`, a part of it in the inlined `mix`.

/// Hides a value from the optimiser. The standard library's own needs Rust 1.66.
fn black_box(value: u64) -> u64 {
    unsafe { std::ptr::read_volatile(&value) }
}

#[inline(always)]
fn mix(state: u64, value: u64) -> u64 {
    (state ^ value).wrapping_mul(0x100_0000_01b3)
}

#[inline(never)]
fn digest(rounds: u64) -> u64 {
    let mut state = 1;
    for value in 0..rounds {
        state = mix(state, value);
    }
    state
}

fn main() {
    black_box(digest(black_box(300_000_000)));
    println!("ok");
}
