fn main() {
    table::rust::build_exports(table::Abi::OpenMpi);
}
