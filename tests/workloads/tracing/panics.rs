//! Of 30 calls of `Mill::grind`, 10 panic.

struct Mill(u32);

impl Mill {
    #[inline(never)]
    fn grind(&self) -> u32 {
        assert!(self.0 % 3 != 0);
        std::hint::black_box(self.0)
    }
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let grind = |value| std::panic::catch_unwind(|| Mill(std::hint::black_box(value)).grind());
    println!("{}", (0..30).flat_map(grind).sum::<u32>());
}
