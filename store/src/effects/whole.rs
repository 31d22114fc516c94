//! The effects that make a key from nothing.

use super::{Effect, Field, Step};
use crate::keyspace::{Entry, Kind, WrongType};
use crate::types::hash::Hash;
use crate::types::list::List;
use crate::types::set::Set;
use crate::types::sorted_set::SortedSet;
use crate::types::stream::Stream;

/// A larger value is written as several edits, so that neither writing nor reading holds all of it.
const PIECE_BYTES: usize = 64 * 1024;

/// Appends the effects to `output`, which `between` may empty wherever one effect has ended.
#[inline]
pub(crate) fn write_entry(
    database: usize,
    entry: &Entry,
    output: &mut Vec<u8>,
    between: &mut dyn FnMut(&mut Vec<u8>),
) {
    let (key, deadline) = (entry.key(), entry.deadline());
    if let Ok(text) = entry.text()
        && let value = text.bytes()
        && value.len() <= PIECE_BYTES
    {
        let effect = Effect::SetString {
            database,
            key,
            deadline,
            value,
        };
        return effect.put(output);
    }
    let mut edits = Edits {
        heading: Effect::Edit {
            database,
            key,
            kind: entry.kind(),
        },
        context: Vec::new(),
        limit: 0,
        output,
        between,
    };
    edits.begin();
    edits.write(entry).expect("each kind is read as itself");
    Step::End {}.put(output);
    if deadline.is_some() {
        let effect = Effect::SetDeadline {
            database,
            key,
            deadline,
        };
        effect.put(output);
    }
}

struct Edits<'a> {
    heading: Effect<'a>,
    /// The group and the consumer that the steps concern, which each new edit must name again.
    context: Vec<Step<'a>>,
    /// The length of `output` at which this edit ends.
    limit: usize,
    output: &'a mut Vec<u8>,
    between: &'a mut dyn FnMut(&mut Vec<u8>),
}

impl<'a> Edits<'a> {
    fn begin(&mut self) {
        let start = self.output.len();
        self.heading.put(self.output);
        self.context.iter().for_each(|step| step.put(self.output));
        // A long name is repeated only after as much of the value.
        self.limit = self.output.len() + PIECE_BYTES.max(self.output.len() - start);
    }

    #[inline]
    fn step(&mut self, step: Step<'_>) {
        if self.output.len() >= self.limit {
            Step::End {}.put(self.output);
            (self.between)(self.output);
            self.begin();
        }
        step.put(self.output);
    }

    fn write(&mut self, entry: &'a Entry) -> Result<(), WrongType> {
        match entry.kind() {
            Kind::String => {
                let text = entry.text()?.bytes();
                self.step(Step::Lengthen { length: text.len() });
                for (bytes, offset) in text.chunks(PIECE_BYTES).zip((0..).step_by(PIECE_BYTES)) {
                    self.step(Step::Overwrite { offset, bytes });
                }
            }
            Kind::List => {
                let list = entry.collection::<List>()?;
                for element in list.range(0..list.len()) {
                    let element = &element.text();
                    self.step(Step::Append { element });
                }
            }
            Kind::Set => {
                let add = |member: &[u8]| self.step(Step::AddMember { member });
                entry.collection::<Set>()?.scan(0, usize::MAX, add);
            }
            Kind::SortedSet => {
                for (ref member, score) in entry.collection::<SortedSet>()?.iter() {
                    self.step(Step::AppendScored { member, score });
                }
            }
            Kind::Hash => {
                let hash = entry.collection::<Hash>()?;
                let has_deadlines = hash.earliest_deadline().is_some();
                hash.for_each(|(ref name, ref value)| {
                    self.step(Step::AddField { name, value });
                    if has_deadlines && let Some(deadline @ Some(_)) = hash.deadline(name) {
                        self.step(Step::SetFieldDeadline { name, deadline });
                    }
                });
            }
            Kind::Stream => self.write_stream(Stream::of(Some(entry))?.ok_or(WrongType)?),
        }
        Ok(())
    }

    fn write_stream(&mut self, stream: &'a Stream) {
        for record in stream.log.ascending(Default::default()) {
            let (id, words) = (record.id, record.words().count());
            self.step(Step::AddEntry { id, words });
            (record.words()).for_each(|word| word.text().as_ref().put(self.output));
        }
        self.step(stream.log.counters_step());
        for (name, group) in stream.groups() {
            self.concern(0, group.step(name));
            for (name, consumer) in group.consumers() {
                self.concern(1, consumer.step(name));
                for (&id, delivery) in group.pending_for(consumer, Default::default()) {
                    self.step(delivery.step(id));
                }
            }
        }
    }

    fn concern(&mut self, depth: usize, step: Step<'a>) {
        self.context.truncate(depth);
        self.step(step);
        self.context.push(step);
    }
}
