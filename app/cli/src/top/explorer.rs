//! Where the user is on the live screen, and where each key leads.

use super::figures::{Figures, Kind, Place, Row, Section, Subject};
use super::tty::Key;
use super::watch::Reading;

const PAGE_ROWS: isize = 10;

/// A place that was opened, and its selected row.
#[derive(Clone, Default)]
struct Step {
    place: Place,
    /// The selection stays with its row as the order changes. Until a key is pressed, there is
    /// none, and the first row stands in.
    selected: Option<(Kind, Subject)>,
}

pub struct Explorer {
    reading: Reading,
    step: Step,
    earlier_steps: Vec<Step>,
    pub sorts_by_total: bool,
    pub figures: Figures,
    pub sections: Vec<Section>,
    /// Of the function that the place is about.
    pub own_row: Option<Row>,
}

impl Explorer {
    pub fn new(reading: Reading) -> Self {
        let mut explorer = Self {
            figures: Figures::new(&reading.analysis, reading.span.clone(), None),
            reading,
            step: Step::default(),
            earlier_steps: Vec::new(),
            sorts_by_total: false,
            sections: Vec::new(),
            own_row: None,
        };
        explorer.work_out();
        explorer
    }

    pub fn update(&mut self, reading: Reading) {
        self.reading = reading;
        self.work_out();
    }

    pub fn place(&self) -> &Place {
        &self.step.place
    }

    /// The selected section and row. A row that has left the last seconds hands over to the first
    /// of its section.
    pub fn selected(&self) -> Option<(usize, usize)> {
        let (kind, subject) = self.step.selected.as_ref().map(|it| (it.0, &it.1)).unzip();
        let filled = || self.sections.iter().enumerate().filter(|(_, it)| !it.rows.is_empty());
        let (number, section) =
            filled().find(|(_, it)| Some(it.kind) == kind).or(filled().next())?;
        let row = section.rows.iter().position(|row| Some(&row.subject) == subject);
        Some((number, row.unwrap_or(0)))
    }

    pub fn press(&mut self, key: Key) {
        match key {
            Key::Up => self.move_by(-1),
            Key::Down => self.move_by(1),
            Key::PageUp => self.move_by(-PAGE_ROWS),
            Key::PageDown => self.move_by(PAGE_ROWS),
            Key::NextList => {
                if let Some((section, _)) = self.selected() {
                    self.select((section + 1) % self.sections.len(), 0);
                }
            }
            Key::Open => self.open(),
            Key::Back => {
                self.step = self.earlier_steps.pop().unwrap_or_default();
                self.work_out();
            }
            Key::Sort => {
                self.sorts_by_total = !self.sorts_by_total;
                self.work_out();
            }
            Key::Pause | Key::Quit => {}
        }
    }

    fn select(&mut self, section: usize, row: usize) {
        let Section { kind, rows } = &self.sections[section];
        if let Some(row) = rows.get(row) {
            self.step.selected = Some((*kind, row.subject.clone()));
        }
    }

    /// Moves through all sections as through one list.
    fn move_by(&mut self, rows: isize) {
        let Some(selected) = self.selected() else { return };
        let sections = self.sections.iter().enumerate();
        let all =
            sections.flat_map(|(number, it)| (0..it.rows.len()).map(move |row| (number, row)));
        let all = Vec::from_iter(all);
        let position = all.partition_point(|&other| other < selected);
        let (section, row) = all[position.saturating_add_signed(rows).min(all.len() - 1)];
        self.select(section, row);
    }

    fn open(&mut self) {
        let Some((section, row)) = self.selected() else { return };
        self.select(section, row);
        let subject = self.sections[section].rows[row].subject.clone();
        let mut place = self.step.place.clone();
        match subject {
            Subject::Process { .. } => place.process = Some(subject),
            Subject::Function { .. } => place.function = Some(subject),
        }
        let step = Step { place, selected: None };
        self.earlier_steps.push(std::mem::replace(&mut self.step, step));
        self.work_out();
    }

    fn work_out(&mut self) {
        let Place { process, function } = &self.step.place;
        let Reading { analysis, span } = &self.reading;
        self.figures = Figures::new(analysis, span.clone(), process.as_ref());
        if let Some(function) = function {
            let (own_row, sections) = self.figures.around(function);
            self.own_row = own_row;
            self.sections = sections.into();
            return;
        }
        let mut functions = self.figures.functions();
        if self.sorts_by_total {
            functions.rows.sort_by(|a, b| b.total.total_cmp(&a.total));
        }
        let processes = process.is_none().then(|| self.figures.processes());
        self.own_row = None;
        self.sections = processes.into_iter().chain([functions]).collect();
    }
}
