//! What the firmware has to say, as an ordinary project says it.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use defmt_rtt as _;

#[derive(defmt::Format)]
enum Level {
    Low,
    High { by: f32 },
}

pub fn block_is_done() {
    static BLOCKS: AtomicU32 = AtomicU32::new(0);
    let block = BLOCKS.fetch_add(1, Relaxed);
    match block % 10 {
        9 => defmt::warn!(
            "block {=u32} is uneven: {}",
            block,
            [Level::Low, Level::High { by: 0.5 }][..]
        ),
        4 => defmt::info!("block {=u32} goes to {=str}", block, "the pump"),
        _ => defmt::debug!("block {=u32} has flags {1=0..4:04b}", block, 5u8),
    }
}
