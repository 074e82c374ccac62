//! What a program has set, for the device, each kernel and each texture.

pub struct DeviceSettings {
    pub(crate) flags: u32,
    /// By `cudaLimit`. Only the heap's has an effect: the stack and printf have room enough.
    pub(crate) limits: [u64; 7],
    /// By `cudaMemPoolAttr`, from 1. The pool keeps nothing back, whatever they say.
    pub pool: [u64; 4],
}

impl Default for DeviceSettings {
    fn default() -> Self {
        Self { flags: 0, limits: [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0], pool: [1, 1, 1, 0] }
    }
}

/// The attributes of a kernel that the program has set.
#[derive(Clone, Copy, Default)]
pub struct KernelSettings {
    pub(crate) max_dynamic_shared: Option<u32>,
    /// In percent. It is a hint, and the config fixes the size of shared memory.
    pub(crate) carveout: Option<i32>,
}

/// The bytes of the structs that a texture was made from, which the program can ask to have back.
pub struct Description {
    pub(crate) resource: Vec<u8>,
    /// A surface has none.
    pub(crate) sampling: Option<Vec<u8>>,
}
