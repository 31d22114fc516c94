//! ACL GENPASS.

use aws_lc_rs::rand::{SecureRandom, SystemRandom};

use super::optional_argument;
use crate::access::hex;
use crate::commands::{Call, CommandError, Outcome, numbers};

const DEFAULT_BITS: i64 = 256;
const BITS_MAX: usize = 4096;
const BAD_BITS: CommandError = CommandError::new(
    "ERR ACL GENPASS argument must be the number of bits for the output password, a positive \
     number up to 4096",
);

pub(super) fn generate(call: &mut Call<'_>) -> Outcome {
    let bits = optional_argument(call)?.map_or(Ok(DEFAULT_BITS), numbers::integer)?;
    let bits = usize::try_from(bits)
        .ok()
        .filter(|bits| (1..=BITS_MAX).contains(bits))
        .ok_or(BAD_BITS)?;
    call.reply.bulk(random_hex(bits.div_ceil(4))?);
    Ok(())
}

/// Digits that nobody can guess.
pub(in crate::commands::server) fn random_hex(digits: usize) -> Outcome<String> {
    let mut bytes = vec![0; digits.div_ceil(2)];
    (SystemRandom::new().fill(&mut bytes))
        .map_err(|_| CommandError::new("ERR the system gave no random bytes"))?;
    Ok(hex(&bytes)[..digits].into())
}
