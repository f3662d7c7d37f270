//! Attribute keys, and the attributes cached on a communicator, datatype or window.

use crate::fortran::Language;
use crate::handles::Held;
use crate::lock;
use crate::prelude::*;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

pub struct Keyval {
    kind: Kind,
    copy: Option<Callback>,
    delete: Option<Callback>,
    extra_state: usize,
    language: Language,
    /// Its attributes keep a freed key valid, and freeing it again must not take their holds.
    is_freed: AtomicBool,
    /// For a key made in C++, what calls its copy and delete functions.
    pub(crate) proxies: OnceLock<[Callback; 2]>,
}

impl Object for Keyval {
    const KIND: Kind = Kind::Keyval;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Keyval> = Table::new();
        &TABLE
    }
}

fn find_key(kind: Kind, keyval: c_int) -> Result<Ref<Keyval>> {
    let handle = Handle(keyval as u32);
    match Ref::<Keyval>::existing(handle) {
        Some(key) if key.kind == kind => Ok(key),
        Some(key) => {
            fail!(Keyval, "keyval is {handle}, which is for an MPI_{:?}, not an MPI_{kind:?}", key.kind)
        }
        None if keyval == ABI.MPI_KEYVAL_INVALID => fail!(Keyval, "keyval is MPI_KEYVAL_INVALID"),
        None => fail!(Keyval, "keyval is {handle}, which the program did not create, or has freed"),
    }
}

#[derive(Clone)]
struct Attribute {
    key: Held<Keyval>,
    value: usize,
    /// Where C finds a value that was set in Fortran, since it is given the integer's address.
    cell: Option<Arc<AtomicUsize>>,
}

impl Attribute {
    fn new(key: Held<Keyval>, value: usize, language: Language) -> Self {
        Self { key, value, cell: (language != Language::C).then(|| Arc::new(value.into())) }
    }

    fn value_in(&self, language: Language) -> usize {
        match &self.cell {
            Some(cell) if language == Language::C => cell.as_ptr() as usize,
            _ => self.value,
        }
    }

    fn copy(&self, owner: Handle) -> Result<Option<Self>> {
        type InC = extern "C" fn(usize, u32, usize, usize, &mut usize, &mut c_int) -> c_int;
        type InFortran = extern "C" fn(Word, Word, Word, Word, Word, &mut c_int, &mut c_int);
        type InCxx = extern "C" fn(usize, usize, usize, usize, c_int, usize, &mut usize, &mut c_int) -> c_int;
        let Some(function) = self.key.copy else { return Ok(None) };
        if function.address == ABI.MPI_DUP_FN {
            return Ok(Some(self.clone()));
        }
        let (language, [mut owner, mut key, mut state, mut old]) = (self.key.language, self.arguments(owner));
        let (mut new, mut flag, mut code) = (0, 0, 0);
        // SAFETY: every kind of copy function has this type in the key's language.
        unsafe {
            match (language, self.key.proxies.get()) {
                (_, Some([proxy, _])) => {
                    code = proxy.cast::<InCxx>()(
                        function.address,
                        owner,
                        key,
                        state,
                        0,
                        old,
                        &mut new,
                        &mut flag,
                    )
                }
                (Language::C, _) => {
                    code = function.cast::<InC>()(owner, key as u32, state, old, &mut new, &mut flag)
                }
                _ => function.cast::<InFortran>()(
                    &mut owner, &mut key, &mut state, &mut old, &mut new, &mut flag, &mut code,
                ),
            }
        }
        Error::check(code)?;
        let new = if language == Language::Fortran77 { new as i32 as usize } else { new };
        Ok((flag != 0).then(|| Self::new(self.key.clone(), new, language)))
    }

    fn delete(&self, owner: Handle) -> Result {
        type InC = extern "C" fn(usize, u32, usize, usize) -> c_int;
        type InFortran = extern "C" fn(Word, Word, Word, Word, &mut c_int);
        type InCxx = extern "C" fn(usize, usize, usize, c_int, usize, usize) -> c_int;
        let Some(function) = self.key.delete else { return Ok(()) };
        let ([mut owner, mut key, mut state, mut value], mut code) = (self.arguments(owner), 0);
        // SAFETY: every kind of delete function has this type in the key's language.
        unsafe {
            match (self.key.language, self.key.proxies.get()) {
                (_, Some([_, proxy])) => {
                    code = proxy.cast::<InCxx>()(function.address, owner, key, 0, value, state)
                }
                (Language::C, _) => code = function.cast::<InC>()(owner, key as u32, value, state),
                _ => function.cast::<InFortran>()(&mut owner, &mut key, &mut value, &mut state, &mut code),
            }
        }
        Error::check(code)
    }

    /// What a callback is given: the object, the key, the extra state and the value.
    fn arguments(&self, owner: Handle) -> [usize; 4] {
        [
            self.key.language.pass(owner),
            self.key.handle().0 as usize,
            self.key.extra_state,
            self.value_in(self.key.language),
        ]
    }
}

/// An argument passed by reference. Fortran reads a default `INTEGER` from its low half.
type Word<'a> = &'a mut usize;

/// An object's attributes, oldest first. Callbacks run outside the lock, since they may call MPI.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<Attribute>>);

impl Attributes {
    fn find(&self, key: Handle) -> Option<Attribute> {
        lock(&self.0).iter().find(|attribute| attribute.key.handle() == key).cloned()
    }

    /// Calls the delete function, and forgets the attribute unless that fails.
    fn remove(&self, owner: Handle, key: Handle) -> Result {
        let Some(attribute) = self.find(key) else { return Ok(()) };
        attribute.delete(owner)?;
        lock(&self.0).retain(|attribute| attribute.key.handle() != key);
        Ok(())
    }

    /// The body of `MPI_*_set_attr`.
    pub fn set<T: Object>(&self, owner: Ref<T>, keyval: c_int, value: usize) -> Result {
        let language = Language::of_caller();
        let key = find_key(T::KIND, keyval)?.hold();
        self.remove(owner.handle(), key.handle())?;
        lock(&self.0).push(Attribute::new(key, value, language));
        Ok(())
    }

    /// The body of `MPI_*_get_attr`, once the predefined keys have been dealt with.
    pub fn get<T: Object>(&self, _owner: Ref<T>, keyval: c_int, value: Out, flag: Out) -> Result {
        let found = self.find(find_key(T::KIND, keyval)?.handle());
        flag.give(found.map(|attribute| value.set(attribute.value_in(Language::of_caller()))).is_some())
    }

    /// The body of `MPI_*_delete_attr`.
    pub fn delete<T: Object>(&self, owner: Ref<T>, keyval: c_int) -> Result {
        self.remove(owner.handle(), find_key(T::KIND, keyval)?.handle())
    }

    /// Copies the attributes of `owner` to its duplicate. After a failure the duplicate holds those
    /// copied so far, to be cleared when it is freed.
    pub fn copy_to(&self, owner: Handle, duplicate: &Self) -> Result {
        let originals = lock(&self.0).clone();
        for attribute in originals {
            let copy = attribute.copy(owner)?;
            lock(&duplicate.0).extend(copy);
        }
        Ok(())
    }

    /// Deletes all, newest first, before `owner` is freed.
    pub fn clear(&self, owner: Handle) -> Result {
        loop {
            let Some(key) = lock(&self.0).last().map(|attribute| attribute.key.handle()) else {
                return Ok(());
            };
            self.remove(owner, key)?;
        }
    }
}

fn create(
    kind: Kind,
    copy: Option<Callback>,
    delete: Option<Callback>,
    extra_state: usize,
    keyval: Out,
) -> Result {
    keyval.give(
        Ref::new(Keyval {
            kind,
            copy,
            delete,
            extra_state,
            language: Language::of_caller(),
            is_freed: false.into(),
            proxies: OnceLock::new(),
        })?
        .handle(),
    )
}

fn free(kind: Kind, keyval: Out) -> Result {
    let key = find_key(kind, keyval.get())?;
    if !key.is_freed.swap(true, Ordering::Relaxed) {
        key.free(keyval);
    }
    keyval.give(ABI.MPI_KEYVAL_INVALID)
}

pub fn MPI_Comm_create_keyval(
    copy: Option<Callback>,
    delete: Option<Callback>,
    keyval: Out,
    state: usize,
) -> Result {
    create(Kind::Comm, copy, delete, state, keyval)
}

pub fn MPI_Type_create_keyval(
    copy: Option<Callback>,
    delete: Option<Callback>,
    keyval: Out,
    state: usize,
) -> Result {
    create(Kind::Datatype, copy, delete, state, keyval)
}

pub fn MPI_Win_create_keyval(
    copy: Option<Callback>,
    delete: Option<Callback>,
    keyval: Out,
    state: usize,
) -> Result {
    create(Kind::Win, copy, delete, state, keyval)
}

pub fn MPI_Comm_free_keyval(keyval: Out) -> Result {
    free(Kind::Comm, keyval)
}

pub fn MPI_Type_free_keyval(keyval: Out) -> Result {
    free(Kind::Datatype, keyval)
}

pub fn MPI_Win_free_keyval(keyval: Out) -> Result {
    free(Kind::Win, keyval)
}
