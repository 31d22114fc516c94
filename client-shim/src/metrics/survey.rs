//! Examines all routes at once, so that a server that is slow to answer delays no other's verdict.

use std::sync::Arc;

use tokio::task::JoinSet;
use vsockv_link::Figures;

use super::{Board, Boards};

/// How one route is.
pub(super) struct Finding {
    /// Its place among the routes.
    index: usize,
    pub(super) route: Option<Arc<str>>,
    pub(super) board: Arc<Board>,
    pub(super) readiness: Result<(), &'static str>,
    pub(super) figures: Option<Figures>,
}

pub(super) async fn all(boards: &Boards) -> Vec<Finding> {
    let mut findings = start(boards).join_all().await;
    findings.sort_by_key(|finding| finding.index);
    findings
}

/// Returns at the first route that is ready. If none is, the error has a line for each.
pub(super) async fn any_ready(boards: &Boards) -> Result<(), String> {
    let (mut examinations, mut causes) = (start(boards), vec![String::new(); boards.len()]);
    while let Some(Ok(finding)) = examinations.join_next().await {
        causes[finding.index] = match (finding.route, finding.readiness) {
            (_, Ok(())) => return Ok(()),
            (None, Err(cause)) => cause.into(),
            (Some(name), Err(cause)) => format!("route {name}: {cause}"),
        };
    }
    Err(causes.join("\n"))
}

fn start(boards: &Boards) -> JoinSet<Finding> {
    let mut examinations = JoinSet::new();
    for (index, (route, board)) in boards.iter().cloned().enumerate() {
        examinations.spawn_local(async move {
            let (readiness, figures) = board.examine().await;
            Finding {
                index,
                route,
                board,
                readiness,
                figures,
            }
        });
    }
    examinations
}
