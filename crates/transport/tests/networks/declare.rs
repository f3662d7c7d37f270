//! Declares libfabric's ABI as the library does, and lists what must hold of that.

macro_rules! declare {
    (
        constants { $($constant:ident: $kind:ty = $value:expr;)* }
        $($(#[$derive:meta])? struct $name:ident { $($field:ident: $type:ty,)* })*
    ) => {
        $(pub const $constant: $kind = $value;)*
        $(#[repr(C)] $(#[$derive])? pub struct $name { $(pub $field: $type,)* })*

        /// C conditions that hold if these declarations are right.
        pub fn conditions() -> Vec<String> {
            let mut all = vec![$(format!("{} == {}ULL", stringify!($constant), $constant)),*];
            $($(
                let (name, field) = (stringify!($name), stringify!($field).trim_start_matches("r#"));
                all.push(format!("offsetof(struct {name}, {field}) == {}", std::mem::offset_of!($name, $field)));
                all.push(format!("sizeof ((struct {name} *)0)->{field} == {}", size_of::<$type>()));
            )*)*
            all
        }
    };
}
