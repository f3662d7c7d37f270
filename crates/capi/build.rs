fn main() {
    table::rust::build_constants();
}
