/* The categories list every variable and event. */
// test: ranks=1 abi=both
#include "check.h"

static void variables(void) {
    char name[128];
    int categories, controls, performances, events, listed[3] = {0}, indices[128], value, counts[3];
    MPI_T_category_get_num(&categories), MPI_T_cvar_get_num(&controls), MPI_T_pvar_get_num(&performances);
    for (int category = 0; category < categories; category++) {
        MPI_T_category_get_info(category, name, &(int){sizeof name}, NULL, NULL, &counts[0], &counts[1], &counts[2]);
        CHECK(!MPI_T_category_get_index(name, &value) && value == category);
        CHECK(!MPI_T_category_get_num_events(category, &value) && counts[2] == 0);
        CHECK(!MPI_T_category_get_events(category, value, indices) && (!value || indices[value - 1] == value - 1));
        CHECK(!MPI_T_category_get_categories(category, 0, indices));
        CHECK(!MPI_T_category_get_cvars(category, counts[0], indices) && (!counts[0] || indices[counts[0] - 1] < controls));
        CHECK(!MPI_T_category_get_pvars(category, counts[1], indices) && (!counts[1] || indices[counts[1] - 1] < performances));
        listed[0] += counts[0], listed[1] += counts[1], listed[2] += value;
    }
    CHECK(listed[0] == controls && listed[1] == performances && performances > 0);
    CHECK(!MPI_T_event_get_num(&events) && listed[2] == events && events > 0);
    CHECK(!MPI_T_category_changed(&value) && !MPI_T_category_changed(counts) && value == counts[0]);

    MPI_T_cvar_handle control;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    unsigned long long zero = 0;
    int class, read_only;
    CHECK(!MPI_T_cvar_handle_alloc(0, NULL, &control, &value) && !MPI_T_cvar_handle_free(&control));
    CHECK(control == MPI_T_CVAR_HANDLE_NULL);
    MPI_T_pvar_get_info(0, name, &(int){sizeof name}, NULL, &class, NULL, NULL, NULL, NULL, NULL, &read_only, NULL, NULL);
    CHECK(!MPI_T_pvar_get_index(name, class, &value) && value == 0);
    MPI_T_pvar_session_create(&session), MPI_T_pvar_handle_alloc(session, 0, NULL, &handle, &value);
    CHECK_EQ(MPI_T_pvar_reset(session, handle), read_only ? MPI_T_ERR_PVAR_NO_WRITE : MPI_SUCCESS);
    CHECK_EQ(MPI_T_pvar_write(session, handle, &zero), read_only ? MPI_T_ERR_PVAR_NO_WRITE : MPI_SUCCESS);
    CHECK(!MPI_T_pvar_handle_free(session, &handle) && handle == MPI_T_PVAR_HANDLE_NULL);
    CHECK_EQ(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &value, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

static void events(void) {
    MPI_T_event_registration none = 0;
    MPI_T_event_instance never = 0;
    MPI_Count time;
    MPI_Info info;
    int value, events, sources;
    CHECK(!MPI_T_event_get_num(&events) && !MPI_T_source_get_num(&sources));
    CHECK_EQ(MPI_T_event_get_index("any", &value), MPI_T_ERR_INVALID_NAME);
    int by_index[] = {
        MPI_T_event_get_info(events, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        MPI_T_event_handle_alloc(-1, NULL, MPI_INFO_NULL, &none),
        MPI_T_source_get_info(sources, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
        MPI_T_source_get_timestamp(sources, &time),
    };
    int by_handle[] = {
        MPI_T_event_callback_get_info(none, MPI_T_CB_REQUIRE_NONE, &info),
        MPI_T_event_callback_set_info(none, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL),
        MPI_T_event_register_callback(none, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, NULL, NULL),
        MPI_T_event_set_dropped_handler(none, NULL),
        MPI_T_event_handle_get_info(none, &info),
        MPI_T_event_handle_set_info(none, MPI_INFO_NULL),
        MPI_T_event_handle_free(none, NULL, NULL),
        MPI_T_event_copy(never, &time),
        MPI_T_event_read(never, 0, &time),
        MPI_T_event_get_source(never, &value),
        MPI_T_event_get_timestamp(never, &time),
    };
    for (size_t k = 0; k < sizeof by_index / sizeof(int); k++) CHECK_EQ(by_index[k], MPI_T_ERR_INVALID_INDEX);
    for (size_t k = 0; k < sizeof by_handle / sizeof(int); k++) CHECK_EQ(by_handle[k], MPI_T_ERR_INVALID_HANDLE);
}

int main(void) {
    int provided;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_Init(NULL, NULL);
    variables();
    events();
    MPI_Finalize();
    MPI_T_finalize();
}
