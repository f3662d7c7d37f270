//! What a window remembers from one call to the next.

use std::collections::VecDeque;
use std::ops::Range;

use engine::RequestId;

/// The region of another process that was last found, which holds until that detaches any.
#[derive(Default)]
pub(crate) struct LastFound {
    pub(crate) region: Range<usize>,
    pub(crate) detachments: u64,
}

/// What has been started towards one rank.
#[derive(Default)]
pub(crate) struct Outstanding {
    pub(crate) transfers: VecDeque<Transfer>,
    /// Requests since the target last confirmed all.
    pub(crate) unconfirmed: usize,
    /// Some of those change the target and have no reply.
    pub(crate) needs_confirming: bool,
}

/// A request that moves bytes from or into the origin's buffers.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) id: RequestId,
    pub(crate) is_reply: bool,
}

/// The epochs of active-target synchronisation.
#[derive(Default)]
pub(crate) struct Active {
    pub(crate) targets: Option<Vec<u32>>,
    /// A receive for each origin's word that it has completed.
    pub(crate) origins: Option<Vec<RequestId>>,
}
