//! Stores the libraries of FUNCTION LOAD, each with what it has registered, so that loading runs no Lua.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::effects::{Effect, Field, draft};
use crate::scripting::{Catalog, Library, Routine};
use crate::stats::Counter;
use crate::store::Store;

pub(super) fn write_all(catalog: &Catalog, effects: &mut Vec<u8>) {
    (catalog.libraries()).for_each(|(library, routines)| write(library, routines, effects));
}

fn write(library: &Library, routines: &[Arc<Routine>], effects: &mut Vec<u8>) {
    let (source, functions) = (&*library.source, routines.len());
    Effect::Library { source, functions }.put(effects);
    for routine in routines {
        let flags = Vec::from_iter(routine.flags.names()).join(",");
        let function = Effect::Function {
            name: &routine.name,
            description: routine.description.as_deref(),
            flags: flags.as_bytes(),
        };
        function.put(effects);
    }
}

/// Gives `None` if the effect does not fit. A library takes its functions from `input`.
pub(super) fn apply(catalog: &mut Catalog, effect: Effect<'_>, input: &mut &[u8]) -> Option<()> {
    match effect {
        Effect::RemoveLibrary { name } => catalog.delete(name).then_some(()),
        Effect::Library { source, functions } => {
            let library = Library::new(source).ok()?;
            let routines = (0..functions).map(|_| match Effect::take(input)? {
                Effect::Function {
                    name,
                    description,
                    flags,
                } => Routine::restore(&library, name, description, flags),
                _ => None,
            });
            let routines = routines.collect::<Option<_>>()?;
            catalog.put(library, routines).ok().map(drop)
        }
        _ => None,
    }
}

impl Store {
    /// Every change to the libraries passes here.
    pub(crate) fn change_catalog<T>(&self, change: impl FnOnce(&mut Catalog) -> T) -> T {
        let (journal, mut catalog) = (&self.keyspace.journal, self.scripts.catalog.lock());
        self.stats.count_shared(Counter::Changes);
        if !journal.is_on() {
            return change(&mut catalog);
        }
        let names = |catalog: &Catalog| {
            BTreeMap::from_iter(catalog.libraries().map(|(it, _)| (it.id, it.name.clone())))
        };
        let before = names(&catalog);
        let outcome = change(&mut catalog);
        let after = names(&catalog);
        draft::with(|effects| {
            for (_, name) in before.iter().filter(|(id, _)| !after.contains_key(id)) {
                Effect::RemoveLibrary { name }.put(effects);
            }
            let added = catalog
                .libraries()
                .filter(|(it, _)| !before.contains_key(&it.id));
            added.for_each(|(library, routines)| write(library, routines, effects));
        });
        journal.before_unlock();
        outcome
    }
}
