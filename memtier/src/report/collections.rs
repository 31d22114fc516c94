//! The table of the memory that small collections take.

use super::format::{self, decimal, whole};
use crate::collections::{Growth, KEY_WEIGHT};
use crate::deployment::Contender;
use crate::options::{MemoryPlan, name};
use crate::sample::{median, ratio};

pub(super) fn table(growths: &[Growth]) -> String {
    let servers = growths.first().map_or(&[][..], |first| &first.servers);
    let mut head = ["Type", "Elements", "Keys"].map(String::from).to_vec();
    head.extend(
        servers
            .iter()
            .map(|(server, _)| format!("{}: bytes per key", server.label())),
    );
    head.push("vsockv to the better peer".into());
    let rows = [head].into_iter().chain(growths.iter().map(row));
    format::table(&Vec::from_iter(rows))
}

fn row(growth: &Growth) -> Vec<String> {
    let mut row = vec![name(&growth.data_type)];
    row.extend([growth.size, growth.keys].map(|count| whole(Some(count.into()))));
    let (mut ours, mut best) = (None, None::<f64>);
    for (server, rounds) in &growth.servers {
        let bytes = median(rounds.iter().copied());
        row.push(whole(bytes));
        match server {
            Contender::Vsockv => ours = bytes,
            Contender::VsockvBaseline => {}
            _ => best = best.into_iter().chain(bytes).reduce(f64::min),
        }
    }
    row.push(decimal(
        ours.zip(best).and_then(|(a, b)| ratio(a, b)),
        2,
        "x",
    ));
    row
}

pub(super) fn method(plan: &MemoryPlan) -> String {
    format!(
        "Each type and size of collection goes to a fresh server with its default settings, one \
         request for each key, and bytes per key is the growth of RSS over idle. Elements, fields \
         and values have {} bytes; integers and scores have seven digits. The number of keys \
         falls in proportion to the size plus {KEY_WEIGHT}. Each figure is a median over {} \
         round(s).",
        plan.element_bytes, plan.common.rounds
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collections::DataType;
    use crate::report::format::tests::cells;

    #[test]
    fn the_ratio_is_to_the_smaller_peer() {
        let growth = Growth {
            data_type: DataType::IntegerSets,
            size: 8,
            keys: 2000,
            servers: vec![
                (Contender::Vsockv, vec![60.0]),
                (Contender::Redis, vec![80.0, 10.0, 90.0]),
                (Contender::Valkey, vec![120.0]),
            ],
        };
        let expected = ["integer-sets", "8", "2,000", "60", "80", "120", "0.75x"];
        assert_eq!(cells(&table(&[growth]), "integer-sets"), expected);
    }
}
