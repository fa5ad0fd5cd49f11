/* The runtime calls, without MPI. */
#include <dirent.h>

#include <atomic>
#include <thread>

#include "hmlp/support.h"

namespace {

int count_threads() {
    DIR *folder = opendir("/proc/self/task");
    if (!folder) return 0;
    int count = 0;
    while (const dirent *entry = readdir(folder))
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

void expect_world(int rank, int size) {
    assert_int_equal(hmlp_get_mpi_rank(), rank);
    assert_int_equal(hmlp_get_mpi_size(), size);
}

void calls_return_their_codes(void **) {
    expect_world(0, 1);
    assert_int_equal(hmlp_run(), HMLP_ERROR_NOT_INITIALIZED);
    assert_int_equal(hmlp_finalize(), HMLP_ERROR_SUCCESS);
    assert_int_equal(hmlp_init(), HMLP_ERROR_SUCCESS);
    assert_int_equal(hmlp_init(MPI_COMM_WORLD), HMLP_ERROR_SUCCESS);
    expect_world(0, 1);
    assert_int_equal(hmlp_set_num_workers(0), HMLP_ERROR_INVALID_VALUE);
    assert_int_equal(hmlp_set_num_workers(1 << 30), HMLP_ERROR_SUCCESS);
    assert_int_equal(hmlp_run(), HMLP_ERROR_SUCCESS);
    assert_false(hmlp_is_in_epoch_session());
    assert_int_equal(hmlp_finalize(), HMLP_ERROR_SUCCESS);
    assert_int_equal(hmlp_run(), HMLP_ERROR_NOT_INITIALIZED);
}

int threads_after_a_product(int workers) {
    assert_int_equal(hmlp_set_num_workers(workers), HMLP_ERROR_SUCCESS);
    matrix<double> a(HMLP_OP_N, 400, 400), c = a;
    gkmx_dfma(HMLP_OP_N, HMLP_OP_N, 400, 400, 400, a.data(), 400, a.data(), 400, c.data(), 400);
    expect_near(c(7, 9), product_at(a, a, 7, 9), 1e-13);
    return count_threads();
}

void workers_are_threads(void **) {
    if (thread::hardware_concurrency() < 2) skip();
    const int one = threads_after_a_product(1);
    assert_true(threads_after_a_product(2) > one);
    assert_int_equal(hmlp_finalize(), HMLP_ERROR_SUCCESS);
}

void an_epoch_waits_for_other_threads(void **) {
    atomic<bool> entered(false), released(false);
    hmlpError_t inner = HMLP_ERROR_SUCCESS, nested = HMLP_ERROR_SUCCESS;
    kernel_s<double> kernel;
    kernel.type = USER_DEFINED;
    kernel.user_function = [&](const double *, const double *, int) {
        inner = hmlp_run();
        entered = true;
        while (!released)
            this_thread::yield();
        return 5.0;
    };
    double x = 1, u = 0;
    hmlp_init();
    thread worker([&] {
        dgsks(&kernel, 1, 1, 1, &u, nullptr, &x, &x, nullptr, &x, &x, nullptr, &x, nullptr);
    });
    thread watcher([&] {
        while (!hmlp_is_in_epoch_session())
            this_thread::yield();
        nested = hmlp_run();
        released = true;
    });
    while (!entered)
        this_thread::yield();
    const hmlpError_t outer = hmlp_run();
    const double after_epoch = u;
    worker.join();
    watcher.join();
    assert_int_equal(outer, HMLP_ERROR_SUCCESS);
    assert_true(after_epoch == 5);
    assert_int_equal(inner, HMLP_ERROR_NOT_SUPPORTED);
    assert_int_equal(nested, HMLP_ERROR_NOT_SUPPORTED);
    hmlp_finalize();
}

void threads_share_the_runtime(void **) {
    matrix<double> a(HMLP_OP_N, 60, 60);
    vector<matrix<double>> results(4, a);
    vector<thread> threads;
    threads.reserve(results.size());
    for (matrix<double> &c : results)
        threads.emplace_back([&] {
            for (int round = 0; round < 50; round++) {
                hmlp_set_num_workers(1 + round % 2);
                dstrassen(HMLP_OP_N, HMLP_OP_N, 60, 60, 60, a.data(), 60, a.data(), 60, c.data(),
                          60);
            }
        });
    for (thread &each : threads)
        each.join();
    for (const matrix<double> &c : results)
        expect_near(c(3, 59), a(3, 59) + 50 * product_at(a, a, 3, 59), 1e-12);
    hmlp_finalize();
}

void without_mpi_there_is_one_rank(void **) {
    assert_int_equal(hmlp_init(nullptr, nullptr), HMLP_ERROR_SUCCESS);
    assert_int_equal(hmlp_init(nullptr, nullptr, MPI_COMM_SELF), HMLP_ERROR_SUCCESS);
    expect_world(0, 1);
    assert_int_equal(hmlp_run(), HMLP_ERROR_SUCCESS);
    assert_int_equal(hmlp_finalize(), HMLP_ERROR_SUCCESS);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(calls_return_their_codes),
        cmocka_unit_test(workers_are_threads),
        cmocka_unit_test(an_epoch_waits_for_other_threads),
        cmocka_unit_test(threads_share_the_runtime),
        cmocka_unit_test(without_mpi_there_is_one_rank),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
