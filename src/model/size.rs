//! The bound on what is kept of one part of an object.

use std::hash::{Hash, Hasher};

/// In bytes, roughly. It holds a node affinity that lists a thousand hosts.
const LARGEST: usize = 64 << 10;

/// Whether a value is small enough to keep. It must hold no `Shared`, which hashes as a pointer.
pub fn is_small(value: &impl Hash) -> bool {
    let mut size = Size(0);
    value.hash(&mut size);
    size.0 <= LARGEST
}

/// Hashing visits every field, so this measures any value with no code for each type.
struct Size(usize);

impl Hasher for Size {
    fn write(&mut self, bytes: &[u8]) {
        // A name is two writes, and takes 24 bytes beside its text.
        self.0 += bytes.len() + 12;
    }

    fn finish(&self) -> u64 {
        self.0 as u64
    }
}
