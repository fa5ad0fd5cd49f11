// Kernweld from C#: exact nearest neighbours, and a failure's message. With Mono:
//
//     mcs examples/Neighbours.cs -out:build/Neighbours.exe
//     LD_LIBRARY_PATH=build/lib mono build/Neighbours.exe
//
// On Windows, put kernweld.dll beside the program, and build it for x64.
using System;
using System.Globalization;
using System.Runtime.InteropServices;
using System.Text;

static class Native
{
    const string Library = "kernweld";
    public const int F64 = 0, I64 = 6, MessageSize = 512;

    [DllImport(Library)]
    public static extern int kw_context_create(
        byte[] device, IntPtr options, out IntPtr context, [Out] byte[] message, long size);
    [DllImport(Library)]
    public static extern void kw_context_destroy(IntPtr context);
    [DllImport(Library)]
    public static extern void kw_context_message(IntPtr context, [Out] byte[] message, long size);
    [DllImport(Library)]
    public static extern int kw_array_create(
        IntPtr context, int type, int rank, long[] shape, out IntPtr array);
    [DllImport(Library)]
    public static extern void kw_array_destroy(IntPtr array);
    [DllImport(Library)]
    public static extern int kw_array_write(IntPtr array, int type, double[,] host, long count);
    [DllImport(Library)]
    public static extern int kw_array_read(IntPtr array, int type, [Out] double[] host, long count);
    [DllImport(Library)]
    public static extern int kw_array_read(IntPtr array, int type, [Out] long[] host, long count);
    [DllImport(Library)]
    public static extern int kw_knn(
        IntPtr context, IntPtr points, IntPtr queries, long k, IntPtr indexOptions,
        IntPtr searchOptions, IntPtr distances, IntPtr indices);
}

sealed class Context : IDisposable
{
    public readonly IntPtr Handle;

    public Context(string device)
    {
        var message = new byte[Native.MessageSize];
        var name = Encoding.UTF8.GetBytes(device + "\0");
        if (Native.kw_context_create(name, IntPtr.Zero, out Handle, message, message.Length) != 0)
            throw Failure(message);
    }

    public void Check(int status)
    {
        if (status == 0) return;
        var message = new byte[Native.MessageSize];
        Native.kw_context_message(Handle, message, message.Length);
        throw Failure(message);
    }

    static Exception Failure(byte[] message) => new InvalidOperationException(
        Encoding.UTF8.GetString(message, 0, Array.IndexOf(message, (byte)0)));

    public void Dispose() => Native.kw_context_destroy(Handle);
}

sealed class Matrix : IDisposable
{
    public readonly IntPtr Handle;

    public Matrix(Context context, int type, long rows, long columns)
    {
        var shape = new[] { rows, columns };
        context.Check(Native.kw_array_create(context.Handle, type, 2, shape, out Handle));
    }

    public Matrix(Context context, double[,] values)
        : this(context, Native.F64, values.GetLength(0), values.GetLength(1))
    {
        context.Check(Native.kw_array_write(Handle, Native.F64, values, values.Length));
    }

    public void Dispose() => Native.kw_array_destroy(Handle);
}

static class Neighbours
{
    static void PrintNearest(Context context, double[,] points, double[,] queries, int k)
    {
        int count = queries.GetLength(0);
        var far = new double[count * k];
        var found = new long[count * k];
        using (Matrix x = new Matrix(context, points), q = new Matrix(context, queries),
                      distances = new Matrix(context, Native.F64, count, k),
                      indices = new Matrix(context, Native.I64, count, k))
        {
            context.Check(Native.kw_knn(context.Handle, x.Handle, q.Handle, k, IntPtr.Zero,
                                        IntPtr.Zero, distances.Handle, indices.Handle));
            context.Check(Native.kw_array_read(distances.Handle, Native.F64, far, far.Length));
            context.Check(Native.kw_array_read(indices.Handle, Native.I64, found, found.Length));
        }
        for (int i = 0; i < found.Length; i++)
            Console.WriteLine(string.Format(CultureInfo.InvariantCulture,
                                            "query {0}: point {1} at {2}", i / k, found[i], far[i]));
    }

    static void Main()
    {
        double[,] points = { { 0, 0 }, { 3, 4 }, { 10, 0 }, { 10, 2.5 } };
        using (var context = new Context("auto"))
        {
            PrintNearest(context, points, new double[,] { { 0, 0 }, { 10, 2 } }, 2);
            try
            {
                PrintNearest(context, points, new double[,] { { 1, 2, 3 } }, 2);
            }
            catch (InvalidOperationException failure)
            {
                Console.WriteLine("refused: " + failure.Message);
            }
        }
    }
}
