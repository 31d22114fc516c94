//! Reads a value into an entry of its own, so that nothing changes unless all of it is sound.

use std::borrow::Cow;

use super::encoding::{Deadlines, Encoding, LIBRARY_DRAFT};
use super::error::{Error, Result, require};
use super::packings::{Elements, Packing};
use super::{Input, Version, opcode, read_stream, tag};
use crate::double;
use crate::keyspace::{Collection, Editor, Entry};
use crate::time::UnixMillis;
use crate::types::hash::{DEADLINE_MAX, Expiry, Hash};
use crate::types::list::{End, List};
use crate::types::pack;
use crate::types::set::Set;
use crate::types::sorted_set::SortedSet;
use crate::types::stream::{SegmentLimits, Stream};

/// About what a large collection takes for a member, or for a deadline, beside its bytes.
pub(super) const MEMBER_OVERHEAD_BYTES: usize = 64;
const DUPLICATE: &str = "a member comes twice";
/// The kinds of node in a list of listpacks.
const PLAIN_NODE: u64 = 1;
const PACKED_NODE: u64 = 2;

impl Input<'_> {
    /// Passes over the value that `tag` announces, with little regard for what is in it.
    pub fn skip_value(&mut self, tag: u8, version: Version) -> Result {
        match self.encoding(tag, version)? {
            Encoding::String
            | Encoding::List(Some(_))
            | Encoding::Set(Some(_))
            | Encoding::SortedSet(Some(_)) => self.skip_string(),
            Encoding::List(None)
            | Encoding::Set(None)
            | Encoding::ListOfNodes(Packing::Ziplist) => {
                (0..self.length()?).try_for_each(|_| self.skip_string())
            }
            Encoding::ListOfNodes(_) => {
                (0..self.length()?).try_for_each(|_| self.length().and_then(|_| self.skip_string()))
            }
            Encoding::SortedSet(None) => (0..self.length()?)
                .try_for_each(|_| self.skip_string().and_then(|()| self.score(tag).map(drop))),
            Encoding::Hash(packing, deadlines) => self.fields(packing, deadlines, |_, _, _| Ok(())),
            Encoding::Stream => self.check_value(tag, version),
        }
    }

    /// Passes over the value that `tag` announces, and fails if RESTORE would.
    pub fn check_value(&mut self, tag: u8, version: Version) -> Result {
        self.value(tag, version, SegmentLimits::DEFAULT).map(drop)
    }

    /// The value of a whole payload's body, in an entry without a key.
    pub(crate) fn sole_value(mut self, version: Version, limits: SegmentLimits) -> Result<Entry> {
        let tag = self.byte()?;
        let entry = self.value(tag, version, limits)?;
        require(self.rest().is_empty(), "bytes follow the value")?;
        Ok(entry)
    }

    /// The sources in a whole payload's body of libraries.
    pub(crate) fn libraries(mut self) -> Result<Vec<Vec<u8>>> {
        let mut sources = Vec::new();
        while let Ok(first) = self.byte() {
            let source = match first {
                opcode::LIBRARY => self.string()?,
                tag::LIBRARY_DRAFT => return Err(LIBRARY_DRAFT),
                other => return Err(Error::UnknownType(other)),
            };
            self.charge(source.len() + MEMBER_OVERHEAD_BYTES)?;
            sources.push(source.into_owned());
        }
        Ok(sources)
    }

    fn value(&mut self, tag: u8, version: Version, limits: SegmentLimits) -> Result<Entry> {
        match self.encoding(tag, version)? {
            Encoding::String => {
                let text = self.string()?;
                if let Cow::Borrowed(text) = text {
                    self.charge(text.len())?;
                }
                Ok(Entry::nameless_string(text))
            }
            Encoding::List(packing) => build(|list| self.list_node(packing, list)),
            Encoding::ListOfNodes(packing) => build(|list| self.list_nodes(packing, list)),
            Encoding::Set(packing) => build(|set: &mut Editor<'_, Set>| {
                self.strings(packing, MEMBER_OVERHEAD_BYTES, |member| {
                    require(set.insert(member), DUPLICATE)
                })
            }),
            Encoding::SortedSet(packing) => build(|set| self.sorted_set(tag, packing, set)),
            Encoding::Hash(packing, deadlines) => build(|hash| self.hash(packing, deadlines, hash)),
            Encoding::Stream => build(|stream: &mut Editor<'_, Stream>| {
                read_stream::read(self, tag, limits, stream.enlarge())
            }),
        }
    }

    /// Shows `keep` each string of a list or a set, and first charges it and `overhead_bytes`.
    fn strings(
        &mut self,
        packing: Option<Packing>,
        overhead_bytes: usize,
        mut keep: impl FnMut(&[u8]) -> Result,
    ) -> Result {
        let mut keep = |input: &mut Self, text: &[u8]| {
            input.charge(text.len() + overhead_bytes)?;
            keep(text)
        };
        let Some(packing) = packing else {
            return (0..self.length()?)
                .try_for_each(|_| self.string().and_then(|text| keep(self, &text)));
        };
        let packed = self.string()?;
        let mut elements = Elements::open(packing, &packed)?;
        while let Some(element) = elements.next()? {
            keep(self, &element.text())?;
        }
        Ok(())
    }

    fn list_node(&mut self, packing: Option<Packing>, list: &mut Editor<'_, List>) -> Result {
        self.strings(packing, pack::OVERHEAD_MAX_BYTES, |element| {
            list.push(End::Right, element);
            Ok(())
        })
    }

    fn list_nodes(&mut self, packing: Packing, list: &mut Editor<'_, List>) -> Result {
        for _ in 0..self.length()? {
            let kind = match packing {
                Packing::Listpack => self.length()?,
                _ => PACKED_NODE,
            };
            match kind {
                PACKED_NODE => self.list_node(Some(packing), list)?,
                PLAIN_NODE => {
                    let element = self.string()?;
                    self.charge(element.len() + pack::OVERHEAD_MAX_BYTES)?;
                    list.push(End::Right, &element);
                }
                _ => return Err(Error::Damaged("a list has an unknown kind of node")),
            }
        }
        Ok(())
    }

    fn sorted_set(
        &mut self,
        tag: u8,
        packing: Option<Packing>,
        set: &mut Editor<'_, SortedSet>,
    ) -> Result {
        let mut add = |input: &mut Self, member: &[u8], score| {
            input.charge(member.len() + MEMBER_OVERHEAD_BYTES)?;
            let before = set.reading().len();
            set.expect_score(score);
            set.set(member, score);
            require(set.reading().len() > before, DUPLICATE)
        };
        let Some(packing) = packing else {
            return (0..self.length()?).try_for_each(|_| {
                let (member, score) = (self.string()?, self.score(tag)?);
                add(self, &member, score)
            });
        };
        let packed = self.string()?;
        let mut elements = Elements::open(packing, &packed)?;
        while let Some(member) = elements.next()? {
            let score = number(double::parse(&elements.another()?.text()))?;
            add(self, &member.text(), score)?;
        }
        Ok(())
    }

    fn score(&mut self, tag: u8) -> Result<f64> {
        if tag == tag::SORTED_SET {
            return number(Some(f64::from_le_bytes(self.array()?)));
        }
        number(match self.byte()? {
            253 => None,
            254 => Some(f64::INFINITY),
            255 => Some(f64::NEG_INFINITY),
            length => double::parse(self.bytes(length)?),
        })
    }

    fn hash(
        &mut self,
        packing: Option<Packing>,
        deadlines: Deadlines,
        hash: &mut Editor<'_, Hash>,
    ) -> Result {
        self.fields(packing, deadlines, |name, value, deadline| {
            require(hash.set(name, value, Expiry::Kept), DUPLICATE)?;
            if let Some(deadline) = deadline {
                require(deadline >= 0, "a field expires before 1970")?;
                hash.set_deadline(name, Some(deadline.min(DEADLINE_MAX)));
            }
            Ok(())
        })
    }

    /// Shows `keep` each field's name, value and deadline, and first charges them.
    fn fields(
        &mut self,
        packing: Option<Packing>,
        deadlines: Deadlines,
        mut keep: impl FnMut(&[u8], &[u8], Option<UnixMillis>) -> Result,
    ) -> Result {
        let mut keep = |input: &mut Self, name: &[u8], value: &[u8], deadline: Option<_>| {
            let overhead_bytes = MEMBER_OVERHEAD_BYTES << u8::from(deadline.is_some());
            input.charge(name.len() + value.len() + overhead_bytes)?;
            keep(name, value, deadline)
        };
        let origin = match deadlines {
            Deadlines::Relative => self.integer(8)?.saturating_sub(1),
            _ => 0,
        };
        if let Some(packing) = packing {
            let packed = self.string()?;
            let mut elements = Elements::open(packing, &packed)?;
            while let Some(name) = elements.next()? {
                let value = elements.another()?;
                let deadline = match deadlines {
                    Deadlines::None => None,
                    _ => Some(elements.integer()?).filter(|&deadline| deadline != 0),
                };
                keep(self, &name.text(), &value.text(), deadline)?;
            }
            return Ok(());
        }
        for _ in 0..self.length()? {
            let offset = match deadlines {
                Deadlines::Absolute | Deadlines::Relative => self.length()?,
                _ => 0,
            };
            let (name, value) = (self.string()?, self.string()?);
            let deadline = match deadlines {
                Deadlines::Valkey => Some(self.integer(8)?).filter(|&deadline| deadline != -1),
                _ => (offset != 0).then(|| origin.saturating_add_unsigned(offset)),
            };
            keep(self, &name, &value, deadline)?;
        }
        Ok(())
    }
}

fn build<T: Collection>(fill: impl FnOnce(&mut Editor<'_, T>) -> Result) -> Result<Entry> {
    Entry::nameless_collection(fill)?.ok_or(Error::Damaged("a collection is empty"))
}

fn number(score: Option<f64>) -> Result<f64> {
    let number = score.filter(|score| !score.is_nan());
    number.ok_or(Error::Damaged("a score is not a number"))
}
