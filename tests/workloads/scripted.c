/* Stands in for GJS and GNOME Shell, with the library through which they write their captures.
 * Each capture has one mark, 30 samples in main;draw and 10 in main;layout.
 *
 *   scripted VARIABLE   writes to the descriptor that this environment variable names
 *   scripted            serves org.gnome.Sysprof3.Profiler as org.gnome.Shell
 *
 * Like Mutter, it traces for one caller at a time, and flushes only after it has answered Stop.
 * With NEVER_FLUSH set, it keeps its last marks.
 */
#include <gio/gio.h>
#include <gio/gunixfdlist.h>
#include <stdio.h>
#include <sysprof-capture.h>

static const char INTERFACE[] =
    "<node><interface name='org.gnome.Sysprof3.Profiler'>"
    "<method name='Start'><arg type='a{sv}'/><arg type='h'/></method><method name='Stop'/>"
    "</interface></node>";

static SysprofCaptureWriter *writer;

static void begin(int fd) {
    writer = sysprof_capture_writer_new_from_fd(fd, 0);
    SysprofCaptureAddress outer = sysprof_capture_writer_add_jitmap(writer, "main (app.js:1)");
    for (int i = 0; i < 40; i++) {
        const char *name = i % 4 ? "draw (app.js:20)" : "layout (app.js:30)";
        SysprofCaptureAddress stack[] = {sysprof_capture_writer_add_jitmap(writer, name), outer};
        sysprof_capture_writer_add_sample(writer, SYSPROF_CAPTURE_CURRENT_TIME, -1, getpid(), -1,
                                          stack, 2);
    }
    sysprof_capture_writer_add_mark(writer, SYSPROF_CAPTURE_CURRENT_TIME, -1, getpid(), 2000000,
                                    "Script", "Garbage collection", "");
}

static gboolean flush(void *stopped) {
    if (!getenv("NEVER_FLUSH")) sysprof_capture_writer_unref(stopped);
    return G_SOURCE_REMOVE;
}

static void on_call(GDBusConnection *bus, const char *sender, const char *path,
                    const char *interface, const char *method, GVariant *arguments,
                    GDBusMethodInvocation *call, void *data) {
    GDBusMessage *message = g_dbus_method_invocation_get_message(call);
    gboolean starts = g_str_equal(method, "Start");
    if (starts == (writer != NULL)) {
        g_dbus_method_invocation_return_error_literal(
            call, G_DBUS_ERROR, G_DBUS_ERROR_FAILED,
            starts ? "Profiler already running" : "Profiler not running");
        return;
    }
    if (starts)
        begin(g_unix_fd_list_get(g_dbus_message_get_unix_fd_list(message), 0, NULL));
    else
        g_timeout_add(20, flush, g_steal_pointer(&writer));
    puts(method);
    fflush(stdout);
    g_dbus_method_invocation_return_value(call, NULL);
}

static void on_named(GDBusConnection *bus, const char *name, void *data) {
    puts("serving");
    fflush(stdout);
}

static void serve(void) {
    static const GDBusInterfaceVTable methods = {.method_call = on_call};
    GDBusConnection *bus = g_bus_get_sync(G_BUS_TYPE_SESSION, NULL, NULL);
    GDBusNodeInfo *node = g_dbus_node_info_new_for_xml(INTERFACE, NULL);
    g_dbus_connection_register_object(bus, "/org/gnome/Sysprof3/Profiler", node->interfaces[0],
                                      &methods, NULL, NULL, NULL);
    g_bus_own_name_on_connection(bus, "org.gnome.Shell", 0, on_named, NULL, NULL, NULL);
    g_main_loop_run(g_main_loop_new(NULL, FALSE));
}

int main(int argc, char **argv) {
    if (argc < 2) serve();
    if (!getenv(argv[1])) return 1;
    if (g_str_equal(argv[1], "GJS_TRACE_FD") && !getenv("GJS_ENABLE_PROFILER")) return 1;
    begin(atoi(getenv(argv[1])));
    sysprof_capture_writer_unref(writer);
    return 0;
}
