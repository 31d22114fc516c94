//! The lines of a table, in segments of one size.
//!
//! What one table outgrows, the next can use. Blocks of many sizes would leave the allocator's pages
//! a quarter empty.

use super::line::Line;

const SEGMENT_LINES: usize = 32;

#[derive(Default)]
pub(super) struct Row {
    /// Only a lone segment is shorter.
    segments: Box<[Box<[Line]>]>,
    len: usize,
}

impl Row {
    /// It has at least `wanted` lines.
    pub(super) fn new(wanted: usize) -> Self {
        let segment_lines = wanted.next_power_of_two().min(SEGMENT_LINES);
        let count = wanted.div_ceil(segment_lines);
        let segment = |_| (0..segment_lines).map(|_| Line::default()).collect();
        Self {
            segments: (0..count).map(segment).collect(),
            len: count * segment_lines,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn allocated_bytes(&self) -> usize {
        self.len * size_of::<Line>() + size_of_val(&*self.segments)
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<&Line> {
        self.segments
            .get(index / SEGMENT_LINES)?
            .get(index % SEGMENT_LINES)
    }

    #[inline]
    pub(super) fn get_mut(&mut self, index: usize) -> Option<&mut Line> {
        self.segments
            .get_mut(index / SEGMENT_LINES)?
            .get_mut(index % SEGMENT_LINES)
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = &Line> {
        self.segments.iter().flatten()
    }

    pub(super) fn into_segments(self) -> impl Iterator<Item = Box<[Line]>> + Send {
        self.segments.into_iter()
    }
}
