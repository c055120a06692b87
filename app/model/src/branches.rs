//! Finds a tree node's child by its label.

const EMPTY: Slot = Slot { parent: 0, label: 0, child: 0 };

#[derive(Clone, Copy)]
struct Slot {
    parent: u32,
    label: u32,
    /// The root is nobody's child, so its 0 marks a free slot.
    child: u32,
}

/// In a tree of a million stacks every lookup misses the processor's cache. This table needs one
/// line of memory for that, where one with control bytes needs two or three.
pub struct Branches {
    /// A power of two of them, probed in a row.
    slots: Vec<Slot>,
    used: usize,
}

impl Default for Branches {
    fn default() -> Self {
        Self { slots: vec![EMPTY; 64], used: 0 }
    }
}

impl Branches {
    /// The child of `parent` with that label. `add` makes it if need be, and must not give 0.
    #[inline]
    pub fn child(&mut self, parent: u32, label: u32, add: impl FnOnce() -> u32) -> u32 {
        let slot = self.slot(parent, label);
        if slot.child != 0 {
            return slot.child;
        }
        let child = add();
        *slot = Slot { parent, label, child };
        self.used += 1;
        if self.used > self.slots.len() / 4 * 3 {
            self.grow();
        }
        child
    }

    #[inline]
    fn slot(&mut self, parent: u32, label: u32) -> &mut Slot {
        let key = u64::from(parent) << 32 | u64::from(label);
        let hash = (key ^ key >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        // The top bits keep the slots in order when the table grows, so that runs through memory.
        let mut index = (hash >> (u64::BITS - self.slots.len().ilog2())) as usize;
        loop {
            let slot = self.slots[index];
            if slot.child == 0 || (slot.parent, slot.label) == (parent, label) {
                return &mut self.slots[index];
            }
            index = (index + 1) & (self.slots.len() - 1);
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![EMPTY; self.slots.len() * 2];
        for slot in std::mem::replace(&mut self.slots, larger) {
            if slot.child != 0 {
                *self.slot(slot.parent, slot.label) = slot;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn children_are_added_once_and_survive_growth() {
        let mut branches = Branches::default();
        let pairs = || (0..100).flat_map(|parent| (0..100).map(move |label| (parent, label)));
        for ((parent, label), child) in pairs().zip(1..) {
            assert_eq!(branches.child(parent, label, || child), child);
        }
        for ((parent, label), child) in pairs().zip(1..) {
            assert_eq!(branches.child(parent, label, || unreachable!()), child);
        }
    }
}
