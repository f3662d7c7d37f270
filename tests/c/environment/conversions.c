/* Handles and statuses survive the way to Fortran's forms, or to integers, and back. */
// test: ranks=1
#include "check.h"

#define BOTH_WAYS(Kind, handle) \
    CHECK(MPI_##Kind##_f2c(MPI_##Kind##_c2f(handle)) == (handle) && MPI_##Kind##_fromint(MPI_##Kind##_toint(handle)) == (handle))

int main(void) {
    MPI_Session session;
    MPI_Request request;
    MPI_Message message;
    MPI_Status status, back[2];
    MPI_F08_status modern[2];
    MPI_Fint old[2][MPI_F_STATUS_SIZE];
    MPI_File file;
    MPI_Win win;
    int value = 0, count;
    MPI_Init(NULL, NULL);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Issend(&value, 1, MPI_INT, 0, 8, MPI_COMM_SELF, &request);
    MPI_Improbe(0, 8, MPI_COMM_SELF, &count, &message, &status);
    MPI_File_open(MPI_COMM_SELF, "file", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &win);
    BOTH_WAYS(Comm, MPI_COMM_WORLD), BOTH_WAYS(Errhandler, MPI_ERRORS_RETURN), BOTH_WAYS(File, file);
    BOTH_WAYS(Group, MPI_GROUP_EMPTY), BOTH_WAYS(Info, MPI_INFO_ENV), BOTH_WAYS(Message, message);
    BOTH_WAYS(Op, MPI_SUM), BOTH_WAYS(Request, request), BOTH_WAYS(Session, session);
    BOTH_WAYS(Type, MPI_INT), BOTH_WAYS(Win, win);

    MPI_Status_c2f(&status, old[0]), MPI_Status_f2f08(old[0], &modern[0]), MPI_Status_f082c(&modern[0], &back[0]);
    MPI_Status_c2f08(&status, &modern[1]), MPI_Status_f082f(&modern[1], old[1]), MPI_Status_f2c(old[1], &back[1]);
    for (int k = 0; k < 2; k++) {
        MPI_Get_count(&back[k], MPI_INT, &count);
        CHECK(count == 1 && back[k].MPI_TAG == 8 && old[k][MPI_F_TAG] == 8 && modern[k].MPI_TAG == 8);
    }
    MPI_Mrecv(&count, 1, MPI_INT, &message, &status), MPI_Wait(&request, &status);
    MPI_File_close(&file), MPI_Win_free(&win), MPI_Session_finalize(&session);
    MPI_Finalize();
}
