//! A comparison as a differential flamegraph and as a table.

use std::rc::Rc;
use std::sync::Arc;

use gtk::gdk::RGBA;
use smolder_analysis::{Change, ChangeBox, Comparison, Direction, FlameTree, Spread};

use crate::i18n::{gettext, gettext_f};
use crate::pages::code;
use crate::text;
use crate::widgets::colors;
use crate::widgets::flamegraph::{Flames, ROOT};
use crate::widgets::table::{Cell, Column, Table};

/// How far one can zoom in before boxes go missing.
const MIN_WIDTH: f64 = 1.0 / 20_000.0;

pub struct ChangeFlames {
    comparison: Arc<Comparison>,
    boxes: Vec<ChangeBox>,
    parents: Vec<u32>,
    children: Vec<Vec<u32>>,
}

impl ChangeFlames {
    /// Builds two trees, so it belongs on another thread. `None` when both are empty.
    pub fn new(comparison: Arc<Comparison>, direction: Direction) -> Option<Self> {
        let boxes = comparison.flame(direction, MIN_WIDTH);
        let (mut parents, mut children) = (vec![ROOT; boxes.len()], vec![Vec::new(); boxes.len()]);
        let mut path: Vec<u32> = Vec::new();
        for (node, it) in (0..).zip(&boxes) {
            path.truncate(it.depth as usize);
            if let Some(&parent) = path.last() {
                parents[node as usize] = parent;
                children[parent as usize].push(node);
            }
            path.push(node);
        }
        (!boxes.is_empty()).then_some(Self { comparison, boxes, parents, children })
    }
}

impl FlameTree for ChangeFlames {
    fn weight(&self, node: u32) -> f64 {
        self.boxes[node as usize].width
    }

    fn parent(&self, node: u32) -> Option<u32> {
        (node != ROOT).then(|| self.parents[node as usize])
    }

    fn children(&self, node: u32) -> Vec<u32> {
        self.children[node as usize].clone()
    }
}

impl Flames for ChangeFlames {
    fn label(&self, node: u32) -> String {
        code::name_cell(&self.whole_name(node), self.comparison.is_simplified()).text
    }

    fn whole_name(&self, node: u32) -> String {
        if node == ROOT { gettext("Everything") } else { self.boxes[node as usize].name.clone() }
    }

    fn color(&self, node: u32, dark: bool) -> RGBA {
        let strength = self.boxes[node as usize].change.strength();
        let noise = colors::rgb(if dark { 0x48484d } else { 0xdeddda });
        colors::mix(
            noise,
            if strength > 0.0 { colors::ORANGE } else { colors::BLUE },
            strength.abs() as f32 * 0.8,
        )
    }

    fn describe(&self, node: u32) -> String {
        let (comparison, change) = (&self.comparison, self.boxes[node as usize].change);
        let [before, after] = comparison.texts_with_ranges(change).map(|it| text::translate(&it));
        let change = if change.significant {
            comparison.relative_text(change)
        } else {
            gettext("within noise")
        };
        gettext_f(
            "{before} before, {after} after: {change}",
            &[("before", &before), ("after", &after), ("change", &change)],
        )
    }
}

#[derive(Clone)]
pub struct Row {
    comparison: Arc<Comparison>,
    /// Into the comparison's functions.
    index: usize,
}

impl Row {
    fn own(&self) -> Change {
        self.comparison.functions()[self.index].self_weight
    }

    fn total(&self) -> Change {
        self.comparison.functions()[self.index].total
    }

    fn name(&self) -> &str {
        &self.comparison.functions()[self.index].name
    }
}

pub fn rows(comparison: &Arc<Comparison>) -> Vec<Row> {
    (0..comparison.functions().len())
        .map(|index| Row { comparison: comparison.clone(), index })
        .collect()
}

pub fn table() -> Rc<Table<Row>> {
    let name = |row: &Row| {
        let library = &row.comparison.functions()[row.index].library;
        Cell {
            tags: Vec::from_iter((!library.is_empty()).then(|| library.clone())),
            ..code::name_cell(row.name(), row.comparison.is_simplified())
        }
    };
    let columns = vec![
        cost_column(gettext("Self Before"), Row::own, 0),
        cost_column(gettext("Self After"), Row::own, 1),
        change_column(gettext("Self Change"), Row::own),
        cost_column(gettext("Total Before"), Row::total, 0),
        cost_column(gettext("Total After"), Row::total, 1),
        change_column(gettext("Total Change"), Row::total),
        Column::new(gettext("Function"), 200, name).sort_by(|a, b| a.name().cmp(b.name())).expand(),
    ];
    Table::new(&gettext("Changes"), columns)
}

/// `side` is 0 for the cost before, and 1 for that after.
fn cost_column(title: String, change: fn(&Row) -> Change, side: usize) -> Column<Row> {
    let cost = move |row: &Row| change(row).spreads[side].median;
    let cell = move |row: &Row| {
        let spread = change(row).spreads[side];
        if spread == Spread::default() {
            return Cell::default();
        }
        let with_range = text::translate(&row.comparison.texts_with_ranges(change(row))[side]);
        let whole_text = (spread.min < spread.max).then_some(with_range);
        Cell { whole_text, ..Cell::number(row.comparison.text(spread.median)) }
    };
    Column::new(title, 90, cell).sort_by_number(cost).optional()
}

fn change_column(title: String, change: fn(&Row) -> Change) -> Column<Row> {
    let cell = move |row: &Row| {
        let (comparison, change) = (&row.comparison, change(row));
        match change {
            _ if change.is_nothing() => Cell::default(),
            Change { significant: false, .. } => Cell::number(gettext("within noise")).dim(),
            _ => Cell {
                bar: Some(comparison.relative(change).abs()),
                bar_color: Some(if change.difference() > 0.0 {
                    colors::ORANGE
                } else {
                    colors::BLUE
                }),
                ..Cell::number(comparison.relative_text(change))
            },
        }
    };
    Column::new(title, 104, cell).sort_by_number(move |row| change(row).difference())
}
