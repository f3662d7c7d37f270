//! Blocking collectives on plain values, for the library's own bookkeeping. They are for
//! intracommunicators, unless they say otherwise.

use bytemuck::Pod;

use super::*;

/// # Safety
/// The result is used only while `values` is alive and otherwise untouched.
pub(crate) unsafe fn bytes_of<T: Pod>(values: &mut [T]) -> Elements {
    // SAFETY: the caller keeps the memory, and any bytes are a valid `T`.
    unsafe { Elements::new(values.as_mut_ptr().cast(), size_of_val(values), &Primitive::Byte.into()) }
}

/// # Safety
/// As for [`bytes_of`].
unsafe fn listed<T: Pod>(lists: &mut [Vec<T>]) -> Blocks {
    // SAFETY: passed on to the caller.
    Blocks::Listed(lists.iter_mut().map(|list| unsafe { bytes_of(list) }.buffer()).collect())
}

fn zeroed<T: Pod>(lens: &[u64]) -> Vec<Vec<T>> {
    lens.iter().map(|&len| vec![T::zeroed(); len as usize]).collect()
}

/// A collective that a rank joins even though it has failed already, so that the others hear of that.
pub(crate) struct Despite<C>(pub Option<Error>, pub C);

impl<C: Collective> Collective for Despite<C> {
    async fn run(&self, link: &Link<'_>) {
        self.0.iter().for_each(|error| link.fail(error.clone()));
        self.1.run(link).await;
    }
}

impl Comm {
    /// Also for intercommunicators.
    pub fn barrier(&self, call: &'static str) -> Result<()> {
        self.run(call, &Barrier)
    }

    /// Fails on all ranks if `mine` is an error on any.
    pub fn all_succeed<T>(&self, call: &'static str, mine: Result<T>) -> Result<T> {
        self.run(call, &Despite(mine.as_ref().err().cloned(), Barrier)).and(mine)
    }

    pub fn bcast_values<T: Pod>(&self, call: &'static str, values: &mut [T], root: u32) -> Result<()> {
        // SAFETY: the collective ends within this call.
        let data = unsafe { bytes_of(values) }.buffer();
        self.run(call, &Bcast { data, root: self.root(root.into())? })
    }

    /// Gives every rank the root's list, or its error. What the other ranks pass is ignored.
    pub fn bcast_list<T: Pod>(&self, call: &'static str, list: Result<Vec<T>>, root: u32) -> Result<Vec<T>> {
        let list = if self.rank() == root { list } else { Ok(Vec::new()) };
        let mut len = [list.as_ref().map_or(0, Vec::len) as u64];
        // SAFETY: the collective ends within this call.
        let data = unsafe { bytes_of(&mut len) }.buffer();
        let bcast = Bcast { data, root: self.root(root.into())? };
        self.run(call, &Despite(list.as_ref().err().cloned(), bcast))?;
        let mut list = list?;
        list.resize(len[0] as usize, T::zeroed());
        self.bcast_values(call, &mut list, root).map(|()| list)
    }

    /// Every rank's value, in rank order. On an intercommunicator they are the other group's.
    pub fn allgather_values<T: Pod>(&self, call: &'static str, mine: T) -> Result<Vec<T>> {
        let (mut mine, mut values) = ([mine], vec![mine; self.addressed().size() as usize]);
        // SAFETY: the collective ends within this call.
        let (mine, all) = unsafe { (bytes_of(&mut mine).buffer(), bytes_of(&mut values)) };
        self.run(call, &Allgather { mine: Some(mine), all: Blocks::Regular { all, each: size_of::<T>() } })?;
        Ok(values)
    }

    /// Every rank's list, in rank order. On an intercommunicator they are the other group's.
    pub fn allgather_lists<T: Pod>(&self, call: &'static str, mut mine: Vec<T>) -> Result<Vec<Vec<T>>> {
        let mut lists = zeroed(&self.allgather_values(call, mine.len() as u64)?);
        // SAFETY: the collective ends within this call.
        let (mine, all) = unsafe { (bytes_of(&mut mine).buffer(), listed(&mut lists)) };
        self.run(call, &Allgather { mine: Some(mine), all }).map(|()| lists)
    }

    /// Sends each rank its list, and gives the list that each has for this one.
    pub fn alltoall_lists<T: Pod>(&self, call: &'static str, mut lists: Vec<Vec<T>>) -> Result<Vec<Vec<T>>> {
        let mut lens: Vec<u64> = lists.iter().map(|list| list.len() as u64).collect();
        assert_eq!(lens.len(), self.size() as usize);
        // SAFETY: the collective ends within this call.
        let into = Blocks::Regular { all: unsafe { bytes_of(&mut lens) }, each: size_of::<u64>() };
        self.run(call, &Alltoall { data: None, into })?;
        let mut received = zeroed(&lens);
        // SAFETY: the collective ends within this call.
        let (data, into) = unsafe { (listed(&mut lists), listed(&mut received)) };
        self.run(call, &Alltoall { data: Some(data), into }).map(|()| received)
    }

    pub fn allreduce_values(&self, call: &'static str, values: &mut [i64], operator: Operator) -> Result<()> {
        // SAFETY: the collective ends within this call.
        let output =
            unsafe { Elements::new(values.as_mut_ptr().cast(), values.len(), &Primitive::Int64.into()) };
        self.run(call, &Allreduce(Operands { input: output.clone(), output, op: operator.into() }))
    }
}
