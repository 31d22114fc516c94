//! Packs an unsigned enclave image file (EIF) of version 4. Its numbers are big-endian.

const VERSION: u16 = 4;
const HEADER_BYTES: usize = 548;
/// The header has room for this many sections' offsets, and then for their sizes.
const SLOTS: usize = 32;

const KERNEL: u16 = 1;
const COMMAND_LINE: u16 = 2;
const RAMDISK: u16 = 3;
const METADATA: u16 = 5;

pub(super) fn pack(kernel: &[u8], command_line: &str, ramdisk: &[u8]) -> Vec<u8> {
    let sections = [
        (KERNEL, kernel),
        (COMMAND_LINE, command_line.as_bytes()),
        (METADATA, b"{}"),
        (RAMDISK, ramdisk),
    ];
    let (mut offsets, mut sizes) = ([0; SLOTS], [0; SLOTS]);
    let (mut body, mut count) = (Vec::new(), 0_u16);
    for (slot, (kind, content)) in sections.into_iter().enumerate() {
        offsets[slot] = (HEADER_BYTES + body.len()) as u64;
        sizes[slot] = content.len() as u64;
        body.extend(kind.to_be_bytes());
        body.extend([0; 2]);
        body.extend(sizes[slot].to_be_bytes());
        body.extend_from_slice(content);
        count += 1;
    }

    let mut header = b".eif".to_vec();
    header.extend(VERSION.to_be_bytes());
    // Flags (x86-64), default memory and CPUs (QEMU's flags decide), and a reserved field.
    header.extend([0; 2 + 8 + 8 + 2]);
    header.extend(count.to_be_bytes());
    header.extend(offsets.into_iter().chain(sizes).flat_map(u64::to_be_bytes));
    header.extend([0; 4]);

    let mut checksum = crc32fast::Hasher::new();
    checksum.update(&header);
    checksum.update(&body);
    [&header[..], &checksum.finalize().to_be_bytes(), &body].concat()
}
