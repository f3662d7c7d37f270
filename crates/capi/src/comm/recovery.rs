//! The User-Level Failure Mitigation calls.

use super::Communicator;
use crate::prelude::*;
use crate::requests;
use engine::{Agreement, Outcome};

pub fn MPIX_Comm_revoke(comm: Ref<Communicator>) -> Result {
    comm.revoke();
    Ok(())
}

pub fn MPIX_Comm_is_revoked(comm: Ref<Communicator>, flag: Out) -> Result {
    flag.give(comm.is_revoked())
}

pub fn MPIX_Comm_get_failed(comm: Ref<Communicator>, failed_group: Out) -> Result {
    comm.give_group(comm.failed(), failed_group)
}

pub fn MPIX_Comm_ack_failed(comm: Ref<Communicator>, num_to_ack: usize, num_acked: Out) -> Result {
    num_acked.give(comm.acknowledge_failed(num_to_ack as u32).size() as usize)
}

pub fn MPIX_Comm_failure_ack(comm: Ref<Communicator>) -> Result {
    comm.acknowledge_failed(u32::MAX);
    Ok(())
}

pub fn MPIX_Comm_failure_get_acked(comm: Ref<Communicator>, failed_group: Out) -> Result {
    comm.give_group(comm.acknowledge_failed(0), failed_group)
}

/// The flag is set even when there is an error.
fn publish(agreement: Agreement, flag: Out) -> Outcome {
    flag.set(agreement.flag as c_int);
    Outcome { error: agreement.error, ..Outcome::EMPTY }
}

pub fn MPIX_Comm_agree(comm: Ref<Communicator>, flag: Out) -> Result {
    requests::report(publish(comm.agree("MPIX_Comm_agree", flag.get::<c_int>() as u32), flag), None)
}

pub fn MPIX_Comm_iagree(comm: Ref<Communicator>, flag: Out, request: Out) -> Result {
    let agreement = comm.agree_later(flag.get::<c_int>() as u32);
    requests::give(comm.start_task(async move { publish(agreement.await, flag) }), request)
}

pub fn MPIX_Comm_shrink(comm: Ref<Communicator>, newcomm: Out) -> Result {
    newcomm.set(ABI.MPI_COMM_NULL);
    comm.child(comm.shrink("MPIX_Comm_shrink")?).give(newcomm)
}

/// The handle is null until the request is done, since not even the size is known before.
pub fn MPIX_Comm_ishrink(comm: Ref<Communicator>, newcomm: Out, request: Out) -> Result {
    newcomm.set(ABI.MPI_COMM_NULL);
    let (shrunk, parent) = (comm.shrink_later(), comm.share());
    let finish = async move {
        let given = parent.child(shrunk.await?).give(newcomm);
        given.map_err(|error| engine::Error::new(engine::Class::Other, error.to_string()))?;
        Ok(engine::Status::EMPTY)
    };
    let id = comm.id();
    let blamed = async move { finish.await.map_err(|error: engine::Error| error.on(id)).into() };
    requests::give(comm.engine().spawn(blamed), request)
}
