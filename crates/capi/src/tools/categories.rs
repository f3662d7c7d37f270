//! Categories: one holds the control variables, and one the performance variables and the events.

use super::events::EVENTS;
use super::performance::VARIABLES;
use super::{count, give_index, nth, put, put_text};
use crate::prelude::*;

struct Category {
    name: &'static str,
    about: &'static str,
    controls: usize,
    performances: usize,
    events: usize,
}

fn categories() -> [Category; 2] {
    [
        Category {
            name: "settings",
            about: "Campion's settings.",
            controls: settings::ALL.len(),
            performances: 0,
            events: 0,
        },
        Category {
            name: "traffic",
            about: "This process's messages and queues.",
            controls: 0,
            performances: VARIABLES.len(),
            events: EVENTS.len(),
        },
    ]
}

fn list(cat_index: c_int, len: c_int, indices: Array, members: fn(&Category) -> usize) -> Result {
    let members = members(nth(&categories(), cat_index)?);
    indices.write(&(0..len).take(members).collect::<Vec<_>>())
}

pub fn MPI_T_category_get_num(num_cat: Out) -> Result {
    count(categories().len(), num_cat)
}

/// The categories never change.
pub fn MPI_T_category_changed(update_number: Out) -> Result {
    count(0, update_number)
}

pub fn MPI_T_category_get_index(name: String, cat_index: Out) -> Result {
    give_index(categories().iter().position(|category| category.name == name), cat_index)
}

pub fn MPI_T_category_get_info(
    cat_index: c_int,
    name: OutText,
    name_len: Option<Out>,
    desc: OutText,
    desc_len: Option<Out>,
    num_cvars: Option<Out>,
    num_pvars: Option<Out>,
    num_categories: Option<Out>,
) -> Result {
    let all = categories();
    let category = nth(&all, cat_index)?;
    put(num_cvars, category.controls);
    put(num_pvars, category.performances);
    put(num_categories, 0);
    put_text(name, name_len, category.name)?;
    put_text(desc, desc_len, category.about)
}

pub fn MPI_T_category_get_cvars(cat_index: c_int, len: c_int, indices: Array) -> Result {
    list(cat_index, len, indices, |category| category.controls)
}

pub fn MPI_T_category_get_pvars(cat_index: c_int, len: c_int, indices: Array) -> Result {
    list(cat_index, len, indices, |category| category.performances)
}

pub fn MPI_T_category_get_categories(cat_index: c_int, len: c_int, indices: Array) -> Result {
    list(cat_index, len, indices, |_| 0)
}

pub fn MPI_T_category_get_events(cat_index: c_int, len: c_int, indices: Array) -> Result {
    list(cat_index, len, indices, |category| category.events)
}

pub fn MPI_T_category_get_num_events(cat_index: c_int, num_events: Out) -> Result {
    num_events.give(nth(&categories(), cat_index)?.events)
}
