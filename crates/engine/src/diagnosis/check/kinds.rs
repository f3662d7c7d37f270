//! The kinds of finding. Their names are in users' files of suppressions, so they never change.

/// What a finding does to the job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// The job cannot go on safely, and ends at once.
    Fatal,
    /// The job goes on, and ends with status 1.
    Error,
    /// Likely a mistake, but one that the standard allows. The status stays.
    Warning,
    /// Often meant. The status stays.
    Note,
}

macro_rules! kinds {
    ($($kind:ident $name:literal $severity:ident;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Mistake {
            $($kind),*
        }

        impl Mistake {
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name),*
                }
            }

            pub fn severity(self) -> Severity {
                match self {
                    $(Self::$kind => Severity::$severity),*
                }
            }
        }
    };
}

kinds! {
    CollectiveCall "collective-call" Fatal;
    CollectiveRoot "collective-root" Fatal;
    CollectiveOperation "collective-operation" Fatal;
    CollectiveSize "collective-size" Fatal;
    CollectiveType "collective-type" Error;
    CollectiveMissing "collective-missing" Error;

    MessageType "message-type" Error;
    MessageLost "message-lost" Error;
    ReadySend "ready-send" Error;
    WildcardRace "wildcard-race" Note;
    WildcardTheft "wildcard-theft" Warning;

    RequestLeak "request-leak" Error;
    RequestActive "request-active" Error;
    ReceiveFreed "receive-freed" Warning;
    HandleLeak "handle-leak" Warning;

    BufferChanged "buffer-changed" Error;
    BufferOverlap "buffer-overlap" Error;
    BufferSize "buffer-size" Error;
    BufferType "buffer-type" Error;
    BufferFreed "buffer-freed" Error;

    WindowConflict "window-conflict" Error;
    WindowBenignConflict "window-benign-conflict" Warning;
    WindowSetup "window-setup" Note;
    WindowOutlives "window-outlives" Note;
    WindowAssertion "window-assertion" Error;
}
