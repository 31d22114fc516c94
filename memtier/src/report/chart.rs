//! Draws medians as an SVG bar chart: a band for each load, a panel for each figure.
//!
//! Loads differ by orders of magnitude, so every panel has its own scale. All start at zero. The
//! chart brings its own background, so it reads the same on light and dark pages.

use super::format::whole;
use crate::deployment::{Contender, Route};
use crate::sample::{Figure, Series, ratio};

pub(super) struct Panels {
    pub(super) headings: &'static [&'static str],
    /// Which bars are better.
    pub(super) better: &'static str,
}

pub(super) struct Band {
    pub(super) title: String,
    /// Each stack's value in each panel.
    pub(super) bars: Vec<(Contender, Vec<Option<f64>>)>,
}

pub(super) const SPEED: Panels = Panels {
    headings: &["Operations per second", "Operations per server CPU-second"],
    better: "Longer",
};

const MARGIN: f64 = 20.0;
const STACK_LABELS_END: f64 = 170.0;
const PANELS_START: f64 = 180.0;
const WIDTH: f64 = 860.0;
/// The room in a panel for the number after the longest bar.
const NUMBER_WIDTH: f64 = 90.0;
const BAR_HEIGHT: f64 = 14.0;
const ROW_HEIGHT: f64 = 20.0;
const GAP: f64 = 8.0;
const BOLD: &str = r#"font-weight="bold""#;

/// A band for the panels of [`SPEED`].
pub(super) fn speed_band(title: String, rivals: &[Series]) -> Band {
    let figures: [Figure; 2] = [
        |turn| turn.operations_per_second,
        |turn| turn.operations_per_cpu_second,
    ];
    let bars = |series: &Series| {
        (
            series.contender,
            figures.map(|it| series.median(it)).to_vec(),
        )
    };
    Band {
        title,
        bars: rivals.iter().map(bars).collect(),
    }
}

pub(super) fn draw(title: &str, panels: &Panels, bands: &[Band]) -> String {
    let mut body = text(
        MARGIN,
        MARGIN,
        r#"font-weight="bold" font-size="16""#,
        title,
    );
    let mut y = MARGIN + ROW_HEIGHT + GAP;
    for (panel, heading) in panels.headings.iter().enumerate() {
        body += &text(panel_start(panel, panels.headings.len()), y, BOLD, heading);
    }
    y += ROW_HEIGHT;
    for band in bands {
        let end = WIDTH - MARGIN;
        body += &format!("<path d=\"M{MARGIN} {y}H{end}\" stroke=\"#d0d7de\"/>\n");
        y += GAP;
        body += &text(MARGIN, y, BOLD, &band.title);
        y += ROW_HEIGHT;
        for (stack, values) in &band.bars {
            body += &row(*stack, values, band, y);
            y += ROW_HEIGHT;
        }
        y += GAP / 2.0;
    }
    let note = format!(
        "{} is better. Each group of bars has its own scale.",
        panels.better
    );
    body += &text(MARGIN, y, r##"fill="#59636e""##, &note);
    let height = y + ROW_HEIGHT + GAP;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" font-size=\"12\" \
         fill=\"#1f2328\">\n<title>{title}</title>\n\
         <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
    )
}

fn row(stack: Contender, values: &[Option<f64>], band: &Band, y: f64) -> String {
    let mut shapes = text(STACK_LABELS_END, y, r#"text-anchor="end""#, stack.label());
    for (panel, &value) in values.iter().enumerate() {
        let rivals = band.bars.iter().filter_map(|(_, values)| values[panel]);
        let share = value.and_then(|value| ratio(value, rivals.fold(0.0, f64::max)));
        let x = panel_start(panel, values.len());
        let width =
            share.unwrap_or(0.0) * (panel_start(panel + 1, values.len()) - x - NUMBER_WIDTH);
        shapes += &format!(
            "<rect x=\"{x}\" y=\"{y}\" width=\"{width:.1}\" height=\"{BAR_HEIGHT}\" fill=\"{}\"/>\n",
            colour(stack)
        );
        shapes += &text(x + width + GAP, y, "", &whole(value));
    }
    shapes
}

fn panel_start(panel: usize, panels: usize) -> f64 {
    PANELS_START + (WIDTH - PANELS_START) * panel as f64 / panels as f64
}

/// Text that lines up with a bar whose top is at `y`.
fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    let baseline = y + BAR_HEIGHT - 3.0;
    format!("<text x=\"{x:.1}\" y=\"{baseline}\" {attributes}>{content}</text>\n")
}

/// The stacks that no enclave can offer are grey.
fn colour(contender: Contender) -> &'static str {
    match (contender.route(), contender.peer()) {
        _ if contender == Contender::Vsockv => "#0969da",
        (Route::Direct, _) => "#818b98",
        (_, Some(_)) => "#d97706",
        (_, None) => "#54aeff",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample::tests::series;
    use crate::workload::Workload;

    #[test]
    fn bars_are_in_proportion_within_their_workload() {
        let paper = [
            series(Workload::Paper, Contender::Vsockv, &[1000.0]),
            series(Workload::Paper, Contender::Redis, &[5000.0]),
        ];
        let large = [series(Workload::Large, Contender::Vsockv, &[3.0])];
        let bands = [&paper[..], &large].map(|rivals| speed_band(String::new(), rivals));
        let svg = draw("title", &SPEED, &bands);
        let bars = svg.lines().filter(|line| line.starts_with("<rect x"));
        let widths: Vec<&str> = bars.filter_map(|bar| bar.split('"').nth(5)).collect();
        assert_eq!(widths, ["50.0", "50.0", "250.0", "250.0", "250.0", "250.0"]);
        assert!(svg.contains(">5,000<") && svg.contains(">10,000<"));
    }
}
