//! SORT and SORT_RO. Their patterns may name any key, so they run with the gate shut.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::ops::Range;
use std::rc::Rc;

use super::sort_pattern::Pattern;
use crate::commands::error::until_nul;
use crate::commands::numbers::integer;
use crate::commands::options::Options;
use crate::commands::scratch::Scratch;
use crate::commands::{Call, CommandError, Context, Outcome, table};
use crate::double;
use crate::keyspace::{Editor, Entry, Kind};
use crate::resp::{Arguments, Words};
use crate::types::list::{End, List};
use crate::types::pack::Element;
use crate::types::set::Set;
use crate::types::sorted_set::SortedSet;

const NOT_A_NUMBER: CommandError =
    CommandError::new("ERR One or more scores can't be converted into double");
/// Equal elements share a weight that is longer than this, since a list may repeat one at will.
const UNSHARED_WEIGHT_MAX_BYTES: usize = 32;
/// What an element takes in all the vectors of a sort, and a value on its way into a list.
const ELEMENT_BYTES: usize = 160;
const CELL_BYTES: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Clause {
    Ascending,
    Descending,
    Alpha,
    Limit,
    Store,
    By,
    Get,
}

/// Each clause, with the number of words after it.
const CLAUSES: [(&str, (Clause, usize)); 7] = [
    ("asc", (Clause::Ascending, 0)),
    ("desc", (Clause::Descending, 0)),
    ("alpha", (Clause::Alpha, 0)),
    ("limit", (Clause::Limit, 2)),
    ("store", (Clause::Store, 1)),
    ("by", (Clause::By, 1)),
    ("get", (Clause::Get, 1)),
];

#[derive(Default)]
struct Request<'a> {
    is_descending: bool,
    is_alphabetic: bool,
    /// A BY without a star.
    is_unsorted: bool,
    /// The offset and the count.
    limit: Option<(i64, i64)>,
    target: Option<&'a [u8]>,
    weight: Option<Pattern<'a>>,
    columns: Vec<Pattern<'a>>,
}

/// What an element is sorted by. A missing weight comes first among texts.
#[derive(Clone, PartialEq, PartialOrd)]
enum Weight {
    Number(f64),
    Text(Option<Rc<[u8]>>),
}

pub(super) fn sort(call: &mut Call<'_>, may_store: bool) -> Outcome {
    let mut request = Request::parse(call, may_store)?;
    let mut scratch = Scratch::of(call);
    let elements = request.gather(call, &mut scratch)?;
    let mut elements = Vec::from_iter(elements.arguments().iter());
    if !request.is_unsorted {
        request.order(call, &mut elements, &mut scratch)?;
        elements = elements[request.window(elements.len())].to_vec();
    }
    if request.columns.is_empty() {
        request.columns.push(Pattern::ITSELF);
    }
    let length = elements.len() * request.columns.len();
    let mut cells = (elements.iter()).flat_map(|&e| request.columns.iter().map(move |&p| (p, e)));
    let Some(target) = request.target else {
        call.reply.array(length);
        while let Some((pattern, element)) = cells.next().filter(|_| call.reply.is_recording()) {
            let value = pattern.copy(call, element);
            call.reply.optional_bulk(value);
        }
        return Ok(());
    };
    let values = cells.map(|(pattern, element)| pattern.copy(call, element).unwrap_or_default());
    let (values, keyspace) = (kept(values, CELL_BYTES, &mut scratch)?, call.keyspace());
    (keyspace.lock(call.client.database, target)).store(
        "sortstore",
        |list: &mut Editor<'_, List>| {
            values
                .arguments()
                .iter()
                .for_each(|value| list.push(End::Right, value));
        },
    );
    call.reply.integer(length);
    Ok(())
}

/// Each text is counted twice, since it is copied once more or has room to spare.
fn kept(
    texts: impl Iterator<Item = impl AsRef<[u8]>>,
    overhead_bytes: usize,
    scratch: &mut Scratch<'_>,
) -> Outcome<Words> {
    let mut words = Words::default();
    for text in texts {
        scratch.add(2 * text.as_ref().len() + overhead_bytes)?;
        words.push(text.as_ref());
    }
    Ok(words)
}

/// Where the key to store at is. Of several, the last counts.
pub(super) fn locate_target(request: Arguments<'_>) -> Range<usize> {
    let (mut end, mut target) = (2, 0..0);
    for (clause, words) in Options::starting_at(request, end)
        .clauses(&CLAUSES)
        .flatten()
    {
        end += 1 + words.len();
        if clause == Clause::Store {
            target = end - 1..end;
        }
    }
    target
}

impl<'a> Request<'a> {
    fn parse(call: &Call<'a>, may_store: bool) -> Outcome<Self> {
        let mut request = Self::default();
        let (user, key) = (&call.client.login.user, call.arguments.at(1));
        let may_read_all = user.may_read_all_keys(table::resolve(call.arguments)?, call.arguments);
        for clause in Options::starting_at(call.arguments, 2).clauses(&CLAUSES) {
            let (clause, words) = clause?;
            let pattern = |option: &str| match Pattern(words.at(0)) {
                pattern if call.store.cluster.is_some() && !pattern.keeps_to_slot_of(key) => {
                    Err(format!(
                        "ERR {option} option of SORT denied in Cluster mode when keys formed by \
                         the pattern may be in different slots."
                    ))
                }
                pattern if may_read_all => Ok(pattern),
                _ => Err(format!(
                    "ERR {option} option of SORT denied due to insufficient ACL permissions."
                )),
            };
            match clause {
                Clause::Ascending | Clause::Descending => {
                    request.is_descending = clause == Clause::Descending
                }
                Clause::Alpha => request.is_alphabetic = true,
                Clause::Limit => {
                    request.limit = Some((integer(words.at(0))?, integer(words.at(1))?))
                }
                Clause::Store if may_store => request.target = Some(words.at(0)),
                Clause::Store => return Err(CommandError::SYNTAX),
                Clause::By if until_nul(words.at(0)).contains(&b'*') => {
                    request.weight = Some(pattern("BY")?);
                }
                Clause::By => request.is_unsorted = true,
                Clause::Get => request.columns.push(pattern("GET")?),
            }
        }
        Ok(request)
    }

    /// The indices that LIMIT leaves among `length`.
    fn window(&self, length: usize) -> Range<usize> {
        let (offset, count) = self.limit.unwrap_or((0, -1));
        let start = usize::try_from(offset).map_or(0, |offset| offset.min(length));
        start..usize::try_from(count).map_or(length, |count| length.min(start + count))
    }

    /// All elements, or if they are not to be sorted, just those of the reply.
    fn gather(&mut self, call: &Call<'_>, scratch: &mut Scratch<'_>) -> Outcome<Words> {
        let slot = call.lock_key(1);
        let Some(entry) = slot.read() else {
            return Ok(Words::default());
        };
        // A set's own order is arbitrary, so what is stored or scripted is sorted all the same.
        let is_kept = self.target.is_some() || call.context == Context::Script;
        if self.is_unsorted && is_kept && entry.kind() == Kind::Set {
            (self.is_unsorted, self.is_alphabetic, self.weight) = (false, true, None);
        }
        self.elements_of(entry, scratch)
    }

    fn elements_of(&self, entry: &Entry, scratch: &mut Scratch<'_>) -> Outcome<Words> {
        let is_reversed = self.is_unsorted && self.is_descending;
        let wanted = |length: usize| {
            if self.is_unsorted {
                self.window(length)
            } else {
                0..length
            }
        };
        match entry.kind() {
            Kind::Set => {
                let set = entry.collection::<Set>()?;
                let members = wanted(set.len()).map(|index| set.get(index).text());
                kept(members, ELEMENT_BYTES, scratch)
            }
            Kind::SortedSet => {
                let set = entry.collection::<SortedSet>()?;
                let ranks = match wanted(set.len()) {
                    ranks if is_reversed => set.len() - ranks.end..set.len() - ranks.start,
                    ranks => ranks,
                };
                let members = set.walk(ranks, is_reversed).map(|(member, _)| member);
                kept(members, ELEMENT_BYTES, scratch)
            }
            _ => {
                let list = entry.collection::<List>()?;
                let (end, indices) = (
                    if is_reversed { End::Right } else { End::Left },
                    wanted(list.len()),
                );
                let elements = list.iter_from(end).skip(indices.start).take(indices.len());
                kept(elements.map(Element::text), ELEMENT_BYTES, scratch)
            }
        }
    }

    fn order(
        &self,
        call: &Call<'_>,
        elements: &mut Vec<&[u8]>,
        scratch: &mut Scratch<'_>,
    ) -> Outcome {
        let mut read = |text: Option<&[u8]>| -> Outcome<Option<Weight>> {
            if !self.is_alphabetic {
                return Ok((text.map_or(Some(0.0), double::parse_weight)).map(Weight::Number));
            }
            scratch.add(text.map_or(0, <[u8]>::len))?;
            Ok(Some(Weight::Text(text.map(Rc::from))))
        };
        let mut shared = HashMap::<&[u8], Option<Weight>, ahash::RandomState>::default();
        let weigh = |element| {
            let pattern = self.weight.unwrap_or(Pattern::ITSELF);
            let found = pattern.look_up(call, element, |text| match self.weight {
                Some(_) if text.len() > UNSHARED_WEIGHT_MAX_BYTES => {
                    Ok(match shared.entry(element) {
                        Occupied(known) => known.get().clone(),
                        Vacant(place) => place.insert(read(Some(text))?).clone(),
                    })
                }
                _ => read(Some(text)),
            });
            let weight = found.unwrap_or_else(|| read(None))?;
            Ok(weight.map(|weight| (weight, element)))
        };
        // Like Redis, it looks up every weight before it complains of one.
        let weighed: Vec<_> = elements.drain(..).map(weigh).collect::<Outcome<_>>()?;
        let mut weighed: Vec<_> = Option::from_iter(weighed).ok_or(NOT_A_NUMBER)?;
        weighed.sort_by(|first, second| {
            let order = match self.is_alphabetic {
                true => first.0.partial_cmp(&second.0),
                false => first.partial_cmp(second),
            };
            let order = order.unwrap_or(Ordering::Equal);
            if self.is_descending {
                order.reverse()
            } else {
                order
            }
        });
        elements.extend(weighed.into_iter().map(|(_, element)| element));
        Ok(())
    }
}
