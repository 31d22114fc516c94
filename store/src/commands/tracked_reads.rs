//! Notes the keys that a client with CLIENT TRACKING reads. See [`crate::tracking`].

use super::spec::Flag;
use super::{Call, Category, Command};

impl Call<'_> {
    /// Call this before the command's handler.
    #[inline]
    pub(super) fn track_reads(&self, command: &Command) {
        if (self.client.tracking.as_ref()).is_some_and(|own| own.covers_reads()) {
            self.track_keys(command);
        }
    }

    #[inline(never)]
    fn track_keys(&self, command: &Command) {
        // A script's own commands come here, whichever keys it has declared.
        if command.flags.has(Flag::ReadOnly) && !command.categories.contains(&Category::Scripting) {
            for (index, _) in command.keys_in(self.arguments) {
                self.inspect_key(index).track(self.client.record.id);
            }
        }
    }
}
