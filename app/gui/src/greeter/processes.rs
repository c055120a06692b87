//! Chooses a running process.

use std::fs;
use std::rc::Rc;
use std::sync::Arc;

use gtk::glib::{self, clone};
use gtk::prelude::*;
use smolder_session::jobs::Latest;

use crate::i18n::gettext;
use crate::widgets::table::{Cell, Column, Table};
use crate::{text, widgets};

#[derive(Clone, Debug, PartialEq)]
pub struct Running {
    pub pid: i32,
    pub name: String,
    command_line: String,
    cpu_ticks: u64,
}

pub struct ProcessPicker {
    root: gtk::Box,
    search: gtk::SearchEntry,
    table: Rc<Table<Running>>,
    listing: Latest,
}

impl ProcessPicker {
    pub fn new() -> Rc<Self> {
        let tick = 1e9 / rustix::param::clock_ticks_per_second() as f64;
        let columns = vec![
            Column::new(gettext("PID"), 76, |row: &Running| Cell::number(row.pid.to_string()))
                .sort_by_number(|row| row.pid.into()),
            Column::new(gettext("Name"), 120, |row: &Running| Cell::text(&row.name))
                .sort_by(|a, b| a.name.cmp(&b.name)),
            Column::new(gettext("Command"), 80, |row: &Running| {
                Cell::text(&row.command_line).dim()
            })
            .expand(),
            Column::new(gettext("CPU Time"), 80, move |row: &Running| {
                Cell::number(text::duration((row.cpu_ticks as f64 * tick) as i64))
            })
            .sort_by_number(|row| row.cpu_ticks as f64),
        ];
        let table = Table::new(&gettext("Running processes"), columns);
        table.set_placeholder(&gettext("No such process"));
        let frame = gtk::Frame::builder().child(table.widget()).height_request(250).build();
        frame.set_vexpand(false);
        let search = widgets::search_entry(&gettext("Search by name or PID"));
        let root = widgets::column(6, &[&search, &frame]);

        let picker = Rc::new(Self { root, search, table, listing: Latest::default() });
        let list = clone!(
            #[weak]
            picker,
            move |_: &gtk::SearchEntry| picker.list()
        );
        picker.search.connect_map(list.clone());
        picker.search.connect_search_changed(list);
        picker
    }

    pub fn widget(&self) -> &gtk::Box {
        &self.root
    }

    pub fn chosen(&self) -> Option<Running> {
        self.table.selected()
    }

    fn list(self: Rc<Self>) {
        let query = self.search.text().trim().to_lowercase();
        let work = move || {
            let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
            let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
            let mut rows: Vec<Running> = pids.filter_map(read).collect();
            match rows.iter().position(|row| row.pid.to_string() == query) {
                Some(exact) => rows = vec![rows.swap_remove(exact)],
                None => rows.retain(|row| {
                    format!("{} {}", row.name, row.command_line).to_lowercase().contains(&query)
                }),
            }
            rows.sort_by_key(|row| std::cmp::Reverse(row.cpu_ticks));
            Arc::new(rows)
        };
        let picker = self.clone();
        self.listing.run(work, move |rows| {
            let before = picker.chosen().map(|row| row.pid);
            let is_only = rows.len() == 1;
            picker.table.set_rows(rows);
            picker.table.select(|row| is_only || Some(row.pid) == before);
        });
    }
}

/// Leaves out kernel threads and zombies, which have no command line.
fn read(pid: i32) -> Option<Running> {
    let file = |name| {
        Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).ok()?).into_owned())
    };
    let command_line = file("cmdline").filter(|line| !line.is_empty())?.replace('\0', " ");
    let stat = file("stat")?;
    let (name, fields) = stat.split_once('(')?.1.rsplit_once(')')?;
    let user_and_system = fields.split_whitespace().skip(11).take(2);
    let cpu_ticks = user_and_system.filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
    Some(Running { pid, name: name.into(), command_line, cpu_ticks })
}
