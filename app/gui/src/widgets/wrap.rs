//! A row of controls that goes on in another line when it runs out of width.

use gtk::prelude::*;
use gtk::subclass::prelude::*;
use gtk::{Orientation, glib};

const SPACING: i32 = 6;
/// An entry, or a child that expands, shrinks this far before it moves to the next line.
const FLEXIBLE_WIDTH: i32 = 120;

struct Item {
    widget: gtk::Widget,
    width: i32,
    natural_width: i32,
    expands: bool,
}

mod imp {
    use super::*;

    #[derive(Default)]
    pub struct WrapLayout;

    #[glib::object_subclass]
    impl ObjectSubclass for WrapLayout {
        const NAME: &'static str = "SmolderWrapLayout";
        type Type = super::WrapLayout;
        type ParentType = gtk::LayoutManager;
    }

    impl ObjectImpl for WrapLayout {}

    impl LayoutManagerImpl for WrapLayout {
        fn request_mode(&self, _: &gtk::Widget) -> gtk::SizeRequestMode {
            gtk::SizeRequestMode::HeightForWidth
        }

        fn measure(&self, row: &gtk::Widget, way: Orientation, width: i32) -> (i32, i32, i32, i32) {
            let widths = children(row).map(|it| it.measure(Orientation::Horizontal, -1));
            let widths: Vec<_> = widths.collect();
            let natural_width = spaced(widths.iter().map(|it| it.1));
            if way == Orientation::Horizontal {
                let widest = widths.iter().map(|it| it.0).max().unwrap_or(0);
                return (widest, natural_width, -1, -1);
            }
            let lines = lines(row, if width < 0 { natural_width } else { width });
            let height = spaced(lines.iter().map(|line| height_of(line)));
            (height, height, -1, -1)
        }

        fn allocate(&self, row: &gtk::Widget, width: i32, height: i32, _baseline: i32) {
            let lines = lines(row, width);
            let is_mirrored = row.direction() == gtk::TextDirection::Rtl;
            let mut top = 0;
            for line in &lines {
                let height = if lines.len() == 1 { height } else { height_of(line) };
                let mut start = 0;
                for item in line {
                    let left = if is_mirrored { width - start - item.width } else { start };
                    let place = gtk::Allocation::new(left, top, item.width, height);
                    item.widget.size_allocate(&place, -1);
                    start += item.width + SPACING;
                }
                top += height + SPACING;
            }
        }
    }
}

glib::wrapper! {
    pub struct WrapLayout(ObjectSubclass<imp::WrapLayout>) @extends gtk::LayoutManager;
}

fn children(row: &gtk::Widget) -> impl Iterator<Item = gtk::Widget> {
    let all = std::iter::successors(row.first_child(), WidgetExt::next_sibling);
    all.filter(WidgetExt::should_layout)
}

/// The length of things that are set one after another.
fn spaced(lengths: impl Iterator<Item = i32>) -> i32 {
    lengths.reduce(|sum, length| sum + SPACING + length).unwrap_or(0)
}

fn height_of(line: &[Item]) -> i32 {
    let heights = line.iter().map(|item| item.widget.measure(Orientation::Vertical, item.width).0);
    heights.max().unwrap_or(0)
}

fn lines(row: &gtk::Widget, room: i32) -> Vec<Vec<Item>> {
    let mut lines = Vec::new();
    let mut line: Vec<Item> = Vec::new();
    for widget in children(row) {
        let (least, natural_width, ..) = widget.measure(Orientation::Horizontal, -1);
        let is_entry = widget.is::<gtk::Editable>();
        let expands = widget.compute_expand(Orientation::Horizontal);
        let most = if is_entry || expands { FLEXIBLE_WIDTH } else { room };
        let width = natural_width.min(most).max(least);
        if !line.is_empty() && spaced(line.iter().map(|it| it.width)) + SPACING + width > room {
            lines.push(std::mem::take(&mut line));
        }
        let expands = expands || (is_entry && !lines.is_empty());
        line.push(Item { widget, width, natural_width, expands });
    }
    lines.push(line);
    lines.iter_mut().for_each(|line| widen(line, room));
    lines
}

/// Gives spare room first to the items that want least of it, and then to those that expand.
fn widen(line: &mut [Item], room: i32) {
    let mut spare = (room - spaced(line.iter().map(|item| item.width))).max(0);
    let mut items: Vec<_> = line.iter_mut().collect();
    items.sort_by_key(|item| item.natural_width - item.width);
    for item in &mut items {
        let more = (item.natural_width - item.width).min(spare);
        item.width += more;
        spare -= more;
    }
    items.retain(|item| item.expands);
    let more = spare / items.len().max(1) as i32;
    items.into_iter().for_each(|item| item.width += more);
}
