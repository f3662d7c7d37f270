//! Finding a predefined type by its properties.

use super::Type;
use super::definition::Definition;
use crate::lock;
use crate::prelude::*;
use datatype::Primitive::{self, *};
use std::collections::BTreeMap;
use std::sync::Mutex;

pub fn MPI_Type_match_size(typeclass: c_int, size: c_int, datatype: Out) -> Result {
    let candidates: &[Handle] = match typeclass {
        _ if typeclass == ABI.MPI_TYPECLASS_INTEGER => {
            &[ABI.MPI_INTEGER1, ABI.MPI_INTEGER2, ABI.MPI_INTEGER4, ABI.MPI_INTEGER8, ABI.MPI_INTEGER16]
        }
        _ if typeclass == ABI.MPI_TYPECLASS_REAL => {
            &[ABI.MPI_REAL2, ABI.MPI_REAL4, ABI.MPI_REAL8, ABI.MPI_REAL16]
        }
        _ if typeclass == ABI.MPI_TYPECLASS_COMPLEX => {
            &[ABI.MPI_COMPLEX4, ABI.MPI_COMPLEX8, ABI.MPI_COMPLEX16, ABI.MPI_COMPLEX32]
        }
        _ => fail!(Arg, "typeclass is {typeclass}, which is none of the MPI_TYPECLASS constants"),
    };
    for &handle in candidates {
        if Ref::<Type>::find(handle, "datatype")?.map.size() == size as usize {
            return datatype.give(handle);
        }
    }
    fail!(Arg, "size is {size}, and no type of this class has that size")
}

pub fn MPI_Type_get_value_index(value: Ref<Type>, index: Ref<Type>, pair: Out) -> Result {
    let members = value.map.as_predefined().zip(index.map.as_predefined());
    pair.give(match members {
        Some((Float, Int)) => ABI.MPI_FLOAT_INT,
        Some((Double, Int)) => ABI.MPI_DOUBLE_INT,
        Some((Long, Int)) => ABI.MPI_LONG_INT,
        Some((Int, Int)) => ABI.MPI_2INT,
        Some((Short, Int)) => ABI.MPI_SHORT_INT,
        Some((LongDouble, Int)) => ABI.MPI_LONG_DOUBLE_INT,
        Some((Real, Real)) => ABI.MPI_2REAL,
        Some((DoublePrecision, DoublePrecision)) => ABI.MPI_2DOUBLE_PRECISION,
        Some((Integer, Integer)) => ABI.MPI_2INTEGER,
        _ => ABI.MPI_DATATYPE_NULL,
    })
}

/// The decimal precision and range of gfortran's real kinds, with their real and complex types.
const REAL_KINDS: &[(c_int, c_int, [Primitive; 2])] = &[
    (6, 37, [Real4, Complex8]),
    (15, 307, [Real8, Complex16]),
    #[cfg(target_arch = "x86_64")]
    (18, 4931, [LongDouble, LongDoubleComplex]),
    (33, 4931, [Real16, Complex32]),
];

/// The decimal range of its integer kinds.
const INTEGER_KINDS: [(c_int, Primitive); 5] =
    [(2, Integer1), (4, Integer2), (9, Integer4), (18, Integer8), (38, Integer16)];

fn real_kind(p: c_int, r: c_int) -> Result<[Primitive; 2]> {
    if p == ABI.MPI_UNDEFINED && r == ABI.MPI_UNDEFINED {
        fail!(Arg, "p and r are both MPI_UNDEFINED; give at least one");
    }
    match REAL_KINDS.iter().find(|kind| p <= kind.0 && r <= kind.1) {
        Some(kind) => Ok(kind.2),
        None => fail!(Arg, "p is {p} and r is {r}, and no real kind has that precision and range"),
    }
}

/// These types are never freed, so the same arguments give the same handle.
fn unnamed(combiner: c_int, arguments: &[c_int], primitive: Primitive) -> Result<Handle> {
    static MADE: Mutex<BTreeMap<(c_int, Vec<c_int>), Handle>> = Mutex::new(BTreeMap::new());
    let (mut made, key) = (lock(&MADE), (combiner, arguments.to_vec()));
    if let Some(handle) = made.get(&key) {
        return Ok(*handle);
    }
    let definition = Definition::new(combiner, false).integers(arguments);
    let datatype = Ref::new(Type::new(primitive.into(), Some(definition.into()), true))?;
    Ok(*made.entry(key).or_insert(datatype.handle()))
}

pub fn MPI_Type_create_f90_real(p: c_int, r: c_int, newtype: Out) -> Result {
    newtype.give(unnamed(ABI.MPI_COMBINER_F90_REAL, &[p, r], real_kind(p, r)?[0])?)
}

pub fn MPI_Type_create_f90_complex(p: c_int, r: c_int, newtype: Out) -> Result {
    newtype.give(unnamed(ABI.MPI_COMBINER_F90_COMPLEX, &[p, r], real_kind(p, r)?[1])?)
}

pub fn MPI_Type_create_f90_integer(r: c_int, newtype: Out) -> Result {
    let Some(kind) = INTEGER_KINDS.iter().find(|kind| r <= kind.0) else {
        fail!(Arg, "r is {r}, and no integer kind has that range");
    };
    newtype.give(unnamed(ABI.MPI_COMBINER_F90_INTEGER, &[r], kind.1)?)
}
