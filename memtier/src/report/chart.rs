//! Draws the medians as an SVG bar chart: a band for each workload, a panel for each figure.
//!
//! Workloads differ by orders of magnitude, so every panel has its own scale. All start at zero.

use super::format::whole;
use crate::deployment::Contender;
use crate::options::name;
use crate::sample::{Figure, Series, ratio};

const PANELS: [(&str, Figure); 2] = [
    ("Operations per second", |turn| turn.operations_per_second),
    ("Operations per server CPU-second", |turn| {
        turn.operations_per_cpu_second
    }),
];

const MARGIN: f64 = 20.0;
const STACK_LABELS_END: f64 = 200.0;
const PANELS_START: f64 = 210.0;
const PANEL_WIDTH: f64 = 340.0;
/// Leaves room in the panel for the number after the longest bar.
const BAR_WIDTH_MAX: f64 = 250.0;
const BAR_HEIGHT: f64 = 14.0;
const ROW_HEIGHT: f64 = 20.0;
const GAP: f64 = 8.0;
const WIDTH: f64 = PANELS_START + PANEL_WIDTH * PANELS.len() as f64;
const BOLD: &str = r#"font-weight="bold""#;

/// The series of one workload must be neighbours.
pub(super) fn draw(title: &str, all: &[Series]) -> String {
    let mut body = text(
        MARGIN,
        MARGIN,
        r#"font-weight="bold" font-size="16""#,
        title,
    );
    let mut y = MARGIN + ROW_HEIGHT + GAP;
    for (panel, (heading, _)) in PANELS.iter().enumerate() {
        body += &text(panel_start(panel), y, BOLD, heading);
    }
    y += ROW_HEIGHT;
    for rivals in all.chunk_by(|a, b| a.workload == b.workload) {
        let end = WIDTH - MARGIN;
        body += &format!("<path d=\"M{MARGIN} {y}H{end}\" stroke=\"#d0d7de\"/>\n");
        y += GAP;
        body += &text(MARGIN, y, BOLD, &name(&rivals[0].workload));
        for series in rivals {
            body += &row(series, rivals, y);
            y += ROW_HEIGHT;
        }
        y += GAP / 2.0;
    }
    let note = "Longer is better. Each group of bars has its own scale.";
    body += &text(MARGIN, y, r##"fill="#59636e""##, note);
    let height = y + ROW_HEIGHT + GAP;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" font-size=\"12\" \
         fill=\"#1f2328\">\n<title>{title}</title>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

fn row(series: &Series, rivals: &[Series], y: f64) -> String {
    let label = series.contender.label();
    let mut shapes = text(STACK_LABELS_END, y, r#"text-anchor="end""#, label);
    for (panel, (_, figure)) in PANELS.into_iter().enumerate() {
        let medians = rivals.iter().filter_map(|rival| rival.median(figure));
        let value = series.median(figure);
        let share = value.and_then(|value| ratio(value, medians.fold(0.0, f64::max)));
        let (x, width) = (panel_start(panel), share.unwrap_or(0.0) * BAR_WIDTH_MAX);
        shapes += &format!(
            "<rect x=\"{x}\" y=\"{y}\" width=\"{width:.1}\" height=\"{BAR_HEIGHT}\" fill=\"{}\"/>\n",
            colour(series.contender)
        );
        shapes += &text(x + width + GAP, y, "", &whole(value));
    }
    shapes
}

fn panel_start(panel: usize) -> f64 {
    PANELS_START + PANEL_WIDTH * panel as f64
}

/// Text that lines up with a bar whose top is at `y`.
fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    let baseline = y + BAR_HEIGHT - 3.0;
    format!("<text x=\"{x:.1}\" y=\"{baseline}\" {attributes}>{content}</text>\n")
}

/// The stacks that no enclave can offer are grey.
fn colour(contender: Contender) -> &'static str {
    match contender {
        Contender::Vsockv => "#0969da",
        Contender::RedisSocat => "#d97706",
        Contender::Redis => "#818b98",
        Contender::Valkey => "#b7bfc9",
        Contender::VsockvTls | Contender::VsockvBaseline => "#54aeff",
        Contender::VsockvTunnel => "#1b7c83",
        Contender::RedisTls => "#59636e",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::tests::series;
    use crate::workload::Workload;

    #[test]
    fn bars_are_in_proportion_within_their_workload() {
        let svg = draw(
            "title",
            &[
                series(Workload::Paper, Contender::Vsockv, &[1000.0]),
                series(Workload::Paper, Contender::Redis, &[5000.0]),
                series(Workload::Large, Contender::Vsockv, &[3.0]),
            ],
        );
        let bars = svg.lines().filter(|line| line.starts_with("<rect x"));
        let widths: Vec<&str> = bars.filter_map(|bar| bar.split('"').nth(5)).collect();
        assert_eq!(widths, ["50.0", "50.0", "250.0", "250.0", "250.0", "250.0"]);
        assert!(svg.contains(">5,000<") && svg.contains(">10,000<"));
    }
}
