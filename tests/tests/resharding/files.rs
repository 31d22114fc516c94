//! `vsockv import` and `vsockv export` on the nodes of a cluster.

use anyhow::{Result, ensure};
use vsockv_tests::cluster::Cluster;

use crate::content::{check_empty, fill, state};
use crate::*;

#[test]
fn a_file_holds_one_nodes_slots_and_goes_only_into_a_node_that_has_all() -> Result<()> {
    let cluster = Cluster::of(3).placed(2).attested().start()?;
    let on = |node: usize, words: &str| {
        run(
            &cluster,
            &format!("{words} --upstream {}", cluster.nodes[node].address()),
        )
    };
    fill(&cluster, &[0, 1], 10)?;
    check_done(
        on(1, "export b.rdb")?,
        &["only slots 8192-16383, of node b"],
    )?;
    let (of_a, of_b) = (state(&cluster, &[0])?, state(&cluster, &[1])?);
    let told = ["node a of a cluster", "slots 0-8191", "nothing was written"];
    check_refused(on(0, "import b.rdb --replace")?, &told)?;
    state(&cluster, &[0])?.check_equals(&of_a)?;
    check_refused(on(2, "import b.rdb")?, &["without a place"])?;
    check_empty(&cluster.nodes[2])?;
    place(&cluster, &[2])?;
    check_done(on(2, "import b.rdb")?, &["imported"])?;
    state(&cluster, &[2])?.check_equals(&of_b)?;
    ensure!(!check_done(on(2, "export c.rdb")?, &[])?.contains("only slots"));

    drive(
        &cluster.nodes[2],
        [&cluster.map(&[2]), &cluster.map(&[1])],
        &[],
    )?;
    check_refused(on(2, "export moving.rdb")?, &["move is unfinished"])?;
    ensure!(!cluster.owner_file().with_file_name("moving.rdb").exists());
    check_refused(on(2, "import b.rdb --replace")?, &["move is unfinished"])
}
