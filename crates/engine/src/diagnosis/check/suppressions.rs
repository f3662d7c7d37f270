//! The user's file of findings that are not to be reported. Each line is a kind, a scope and a pattern.

use std::io::Read;

use callers::{Frame, Owner, Place};
use wildmatch::WildMatch;

use super::kinds::Mistake;

const LONGEST_FILE: u64 = 1 << 20;

#[derive(Clone, Copy)]
enum Scope {
    Library,
    Function,
    File,
}

struct Rule {
    kinds: Vec<Mistake>,
    scope: Scope,
    /// Any one of them will do.
    patterns: Vec<WildMatch>,
}

#[derive(Default)]
pub struct Suppressions(Vec<Rule>);

impl Suppressions {
    /// Those of the file that the setting names, if it names one.
    pub(crate) fn from_settings() -> Result<Self, String> {
        let (name, path) = (settings::CHECK_SUPPRESSIONS.name, settings::CHECK_SUPPRESSIONS.text());
        if path.is_empty() {
            return Ok(Self::default());
        }
        let mut bytes = Vec::new();
        match std::fs::File::open(&path).and_then(|file| file.take(LONGEST_FILE + 1).read_to_end(&mut bytes))
        {
            Err(cause) => Err(format!("cannot read {path}: {cause}; correct {name}")),
            Ok(len) if len as u64 > LONGEST_FILE => Err(format!("{path} has over 1 MiB; correct {name}")),
            Ok(_) => {
                Self::parse(&String::from_utf8_lossy(&bytes)).map_err(|fault| format!("{path}, {fault}"))
            }
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        let lines = lines.map(|line| line.split('#').next().unwrap_or_default().trim()).zip(1..);
        let rule = |(line, number)| Rule::parse(line).map_err(|fault| format!("line {number}: {fault}"));
        lines.filter(|(line, _)| !line.is_empty()).map(rule).collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn cover(&self, mistake: Mistake, place: Place) -> bool {
        self.0.iter().any(|rule| rule.kinds.contains(&mistake) && rule.covers(place.frames()))
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self, String> {
        let mut words = line.split_whitespace();
        let (kind, scope) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let pattern = Vec::from_iter(words).join(" ");
        let pattern = pattern.trim_matches(['"', '\'']);
        let (scope, forms): (_, &[_]) = match &*scope.to_lowercase() {
            "library" if !pattern.is_empty() => (Scope::Library, &[("", ""), ("*/", ""), ("*/", ".so*")]),
            "function" if !pattern.is_empty() => (Scope::Function, &[("", "")]),
            "file" if !pattern.is_empty() => (Scope::File, &[("", ""), ("*/", "")]),
            _ => {
                return Err(format!(
                    "{line:?} should be a kind, then library, function or file, then a name"
                ));
            }
        };
        let wanted = WildMatch::new_case_insensitive(kind.trim_matches(['[', ']']));
        let kinds = Vec::from_iter(Mistake::ALL.iter().copied().filter(|it| wanted.matches(it.name())));
        if kinds.is_empty() {
            let all = Vec::from_iter(Mistake::ALL.iter().map(|it| it.name())).join(", ");
            return Err(format!("no finding has the kind {kind:?}; write * or one of {all}"));
        }
        let form =
            |(before, after): &_| WildMatch::new_case_insensitive(&format!("{before}{pattern}{after}"));
        Ok(Self { kinds, scope, patterns: forms.iter().map(form).collect() })
    }

    fn covers(&self, frames: &[Frame]) -> bool {
        let matches = |name: &str| self.patterns.iter().any(|pattern| pattern.matches(name));
        match self.scope {
            // A library is not to blame for the program's functions that it calls back.
            Scope::Library => {
                let own = frames.iter().position(|frame| frame.owner == Owner::Program);
                frames.iter().take(own.map_or(frames.len(), |at| at + 1)).any(|frame| matches(&frame.module))
            }
            Scope::Function => frames.iter().any(|frame| matches(&frame.function)),
            Scope::File => frames.iter().filter_map(|frame| frame.source.as_ref()).any(|it| matches(&it.0)),
        }
    }
}
