//! Where in the program this thread has called the library.

use callers::Place;

/// [`Place::here`] in words, for something that is reported at once.
pub fn place() -> String {
    Place::here().to_string()
}
