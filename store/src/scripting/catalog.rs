//! The libraries of FUNCTION LOAD, and the functions that they register.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::shares::RECORD_BYTES;
use super::{Message, ScriptFlags, header, message, unique_number};

pub(crate) struct Library {
    /// Tells it from one that it replaced.
    pub(crate) id: u64,
    pub(crate) name: Vec<u8>,
    pub(crate) source: Box<[u8]>,
}

/// One function of a library.
pub(crate) struct Routine {
    pub(super) library: Arc<Library>,
    pub(crate) name: Vec<u8>,
    pub(crate) description: Option<Vec<u8>>,
    pub(crate) flags: ScriptFlags,
}

impl Library {
    pub(crate) fn new(source: &[u8]) -> Result<Arc<Self>, Message> {
        Ok(Arc::new(Self {
            id: unique_number(),
            name: header::library_name(source)?,
            source: source.into(),
        }))
    }

    /// What it takes with these functions. A name is kept twice.
    fn held_bytes(&self, routines: &[Arc<Routine>]) -> usize {
        let of_routine = |routine: &Arc<Routine>| {
            RECORD_BYTES + 2 * routine.name.len() + routine.description.as_ref().map_or(0, Vec::len)
        };
        RECORD_BYTES
            + 2 * self.name.len()
            + self.source.len()
            + routines.iter().map(of_routine).sum::<usize>()
    }
}

impl Routine {
    /// A function as it was stored, with commas between its flags.
    pub(crate) fn restore(
        library: &Arc<Library>,
        name: &[u8],
        description: Option<&[u8]>,
        flag_names: &[u8],
    ) -> Option<Arc<Self>> {
        let mut flags = ScriptFlags::default();
        let mut names = flag_names.split(|&byte| byte == b',');
        names
            .all(|name| name.is_empty() || flags.add(name))
            .then(|| {
                Arc::new(Self {
                    library: Arc::clone(library),
                    name: name.into(),
                    description: description.map(Vec::from),
                    flags,
                })
            })
    }
}

type Loaded = (Arc<Library>, Vec<Arc<Routine>>);

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    libraries: BTreeMap<Vec<u8>, Loaded>,
    /// By their names in lower case.
    routines: HashMap<Vec<u8>, Arc<Routine>, ahash::RandomState>,
    held_bytes: usize,
}

impl Catalog {
    /// The function called `name`, in any case.
    pub(crate) fn find(&self, name: &[u8]) -> Option<Arc<Routine>> {
        let lower_case = || self.routines.get(&name.to_ascii_lowercase());
        self.routines.get(name).or_else(lower_case).cloned()
    }

    pub(crate) fn check_vacant(&self, name: &[u8]) -> Result<(), Message> {
        match self.libraries.contains_key(name) {
            true => Err(message(&[b"ERR Library '", name, b"' already exists"])),
            false => Ok(()),
        }
    }

    /// How much more it would hold after [`Catalog::put`].
    pub(crate) fn growth_bytes(&self, library: &Library, routines: &[Arc<Routine>]) -> usize {
        let replaced = self.libraries.get(&library.name);
        let freed_bytes = replaced.map_or(0, |(old, routines)| old.held_bytes(routines));
        library.held_bytes(routines).saturating_sub(freed_bytes)
    }

    /// Adds a library in the place of any with its name. Returns whether there was one.
    pub(crate) fn put(
        &mut self,
        library: Arc<Library>,
        routines: Vec<Arc<Routine>>,
    ) -> Result<bool, Message> {
        if routines.is_empty() {
            return Err("ERR No functions registered".into());
        }
        let is_foreign = |other: Arc<Routine>| other.library.name != library.name;
        let is_taken = |routine: &&Arc<Routine>| self.find(&routine.name).is_some_and(is_foreign);
        if let Some(taken) = routines.iter().find(is_taken) {
            return Err(message(&[
                b"ERR Function ",
                &taken.name,
                b" already exists",
            ]));
        }
        let has_replaced = self.delete(&library.name);
        for routine in &routines {
            (self.routines).insert(routine.name.to_ascii_lowercase(), Arc::clone(routine));
        }
        self.held_bytes += library.held_bytes(&routines);
        (self.libraries).insert(library.name.clone(), (library, routines));
        Ok(has_replaced)
    }

    /// Returns false if there is no such library.
    pub(crate) fn delete(&mut self, name: &[u8]) -> bool {
        let Some((library, routines)) = self.libraries.remove(name) else {
            return false;
        };
        self.held_bytes -= library.held_bytes(&routines);
        for routine in routines {
            self.routines.remove(&routine.name.to_ascii_lowercase());
        }
        true
    }

    /// In the order of their names, each with its functions as it registered them.
    pub(crate) fn libraries(&self) -> impl ExactSizeIterator<Item = (&Library, &[Arc<Routine>])> {
        (self.libraries.values()).map(|(library, routines)| (&**library, &routines[..]))
    }

    pub(crate) fn routine_count(&self) -> usize {
        self.routines.len()
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.held_bytes
    }
}
